#include "tools/demo/instrument.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "calibration/matrix/inversion.hpp"
#include "config/yaml.hpp"
#include "formats/fits.hpp"
#include "pipeline/parameters/load_configuration.hpp"
#include "simulator/interaction.hpp"
#include "simulator/observation.hpp"

namespace aortc::demo {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLenslets = 14;  // across the pupil
constexpr size_t kBoxPx = 6;
constexpr size_t kFramePx = kLenslets * kBoxPx;
constexpr double kSingularValueCut = 0.05;

constexpr const char* kConfig =
    R"(# Written by `aortc demo`, for a simulated telescope. Edit it freely: the demo never replaces an edited file.
# Paths are relative to this file. `aortc check` shows what it resolves to.
version: 1
name: demo
rate_hz: 1000                   # the camera's frame rate; a frame that takes longer than this allows is late
engine: auto                    # the GPU if there is one, else cpu
start: closed                   # on a real bench begin with open, and close with `aortc ctl`

sensors:
  - name: wfs
    type: shack_hartmann
    source: {{zmq: "ipc://{sockets}wfs.sock"}}   # the camera publishes frames here
    frame: {{width: {frame_px}, height: {frame_px}, dtype: uint16}}
    dark: dark.fits             # subtracted from each frame
    subapertures:
      grid: [{lenslets}, {lenslets}]
      pitch: {box_px}
      size: {box_px}
      valid: valid.fits         # non-zero where a box is used
    centroid: {{method: cog, threshold: 3}}   # counts above the dark: three times the read noise
    reference: reference.fits   # the slopes of a flat wavefront, in pixels: all x, then all y

reconstructor:
  # The product of these two is control.fits, the truncated inverse of interaction.fits. `aortc adapt` needs
  # them apart, since it tunes each mode by itself.
  matrix: modal-control.fits    # (modes, slopes)
  modes_to_commands: basis.fits   # (actuators, modes)

controller: {{type: integrator, gain: 0.5, leak: 0.01}}   # both per frame

mirrors:
  - name: dm
    actuators: 177
    sink: {{zmq: "ipc://{sockets}dm.sock"}}   # the mirror's driver subscribes to commands here
    limits: {{min: -5, max: 5, step: 0.5}}   # microns of wavefront; no command ever breaks these

telescope: {{diameter_m: 8, command_unit_m: 1.0e-6}}   # for the seeing and the Strehl ratio that adapt reports

control: {{zmq: "ipc://{sockets}control.sock"}}   # for `aortc ctl`
telemetry: {{zmq: "ipc://{sockets}telemetry.sock", interval_s: 1}}   # for `aortc top`
)";

// Sockets lie beside the configuration, unless their paths would then be too long to bind.
std::string socket_prefix(const fs::path& folder) {
  constexpr size_t kLongestFolder = 90;
  const fs::path absolute = fs::absolute(folder);
  const std::string resolved = fs::weakly_canonical(absolute);
  if (std::max(absolute.native().size(), resolved.size()) <= kLongestFolder) return "";
  return fmt::format("/tmp/aortc-demo-{:016x}-", std::hash<std::string>{}(resolved));
}

// A bias that differs from column to column, as on a CMOS camera.
Array dark_frame() {
  std::vector<float> counts(kFramePx * kFramePx);
  for (size_t at = 0; at < counts.size(); ++at) counts[at] = static_cast<float>(100 + at % kFramePx * 7 % 11);
  return Array::from({kFramePx, kFramePx}, std::move(counts));
}

Array lenslets_in_disc() {
  const auto off_axis = [](size_t at) { return static_cast<double>(at) - (kLenslets - 1) / 2.0; };
  std::vector<float> valid(kLenslets * kLenslets);
  for (size_t at = 0; at < valid.size(); ++at) {
    valid[at] = std::hypot(off_axis(at % kLenslets), off_axis(at / kLenslets)) <= kLenslets / 2.0 ? 1 : 0;
  }
  return Array::from({kLenslets, kLenslets}, std::move(valid));
}

}  // namespace

void require_no_daemon(const fs::path& folder) {
  if (std::error_code absent; !is_directory(folder, absent)) return;
  for (const std::string section : {"control", "telemetry"}) {
    const fs::path socket = absolute(folder) / (socket_prefix(folder) + section + ".sock");
    if (!exists(socket)) continue;
    // A claim is refused while a daemon has the socket, and otherwise clears away one that a crash has left.
    try {
      Settings settings;
      settings.set(section + ".zmq", std::string(kIpc) + socket.string());
      EndpointClaim().bind(Endpoint(settings, section, /*bind_it=*/true), [] { return true; });
    } catch (const InputError& error) {
      throw InputError(
          (folder / kConfigFile).string(), "",
          fmt::format("{}; stop that, or give the demo another folder with --out", error.what()));
    }
  }
}

void write_instrument(const fs::path& draft, const fs::path& final_folder) {
  write_new_text_file(
      draft / kConfigFile,
      fmt::format(kConfig, fmt::arg("sockets", socket_prefix(final_folder)), fmt::arg("frame_px", kFramePx),
                  fmt::arg("lenslets", kLenslets), fmt::arg("box_px", kBoxPx)));
  write_fits(draft / "dark.fits", dark_frame());
  write_fits(draft / "valid.fits", lenslets_in_disc());
}

void calibrate(const fs::path& draft, std::vector<std::string> overrides, const sim::Conditions& conditions) {
  overrides.insert(overrides.end(), {"reconstructor=null", "sensors.wfs.reference=0"});
  const auto [reference, interaction] = sim::measure_response(
      load_configuration({.file = draft / kConfigFile, .assignments = {overrides.begin(), overrides.end()}}),
      conditions);
  const Inversion inversion = invert_truncated(interaction, kSingularValueCut);
  write_fits(draft / "reference.fits", Array::from({reference.size()}, reference));
  write_fits(draft / "interaction.fits", interaction);
  write_fits(draft / "control.fits", inversion.control);
  const ModalFactors factors = singular_modes(inversion);
  write_fits(draft / "basis.fits", factors.basis);
  write_fits(draft / "modal-control.fits", factors.control);
  sim::say(fmt::format("Measured the interaction matrix, {} slopes by {} actuators, and kept {} modes",
                       interaction.shape[0], interaction.shape[1], inversion.modes));
}

}  // namespace aortc::demo
