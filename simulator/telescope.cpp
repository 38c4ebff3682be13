#include "simulator/telescope.hpp"

#include <numbers>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc::sim {
namespace {

// The named channels are left out of the flat, so that they bend the surface.
Mirror mirror_for(const Settings& settings, const MirrorParameters& mirror, const Pupil& pupil) {
  const std::string key = "mirrors." + mirror.name;
  const ActuatorMap map(settings, key);
  std::vector<float> flat_um = map.shape(key + ".offset");
  mirror.coupling.apply_slaving(flat_um);
  return {pupil, std::move(flat_um),
          map.given() ? ActuatorGrid{map.width(), map.height(), map.pixels()}
                      : ActuatorGrid::round(mirror.actuators)};
}

}  // namespace

Instrument::Instrument(const Settings& settings, const Parameters& parameters, const Conditions& conditions)
    : pupil(pupil_for(settings, parameters.sensors[0], conditions.diameter_m)), tip_tilt(pupil, 2) {
  for (const MirrorParameters& mirror : parameters.mirrors)
    mirrors.push_back(mirror_for(settings, mirror, pupil));
  for (size_t sensor = 0; sensor < parameters.sensors.size(); ++sensor) {
    cameras.emplace_back(settings, parameters, sensor, pupil, conditions);
  }
}

std::vector<float> Instrument::flat_um() const {
  std::vector<float> joined;
  for (const Mirror& mirror : mirrors)
    joined.insert(joined.end(), mirror.flat_um().begin(), mirror.flat_um().end());
  return joined;
}

void Instrument::reflect(std::span<const float> command_um, Wavefront& wavefront) const {
  for (const Mirror& mirror : mirrors) {
    mirror.add_shape(command_um.first(mirror.actuators()), wavefront);
    command_um = command_um.subspan(mirror.actuators());
  }
}

Telescope::Telescope(const Settings& settings, const Parameters& parameters, const Conditions& conditions)
    : conditions_(conditions),
      instrument_(settings, parameters, conditions),
      atmosphere_(instrument_.pupil, conditions.weather, conditions.seed) {}

std::vector<float> Telescope::lagged(std::span<const float> command_um) {
  const auto whole = static_cast<size_t>(conditions_.delay_frames);
  const auto fraction = static_cast<float>(conditions_.delay_frames - static_cast<double>(whole));
  commands_um_.emplace_front(command_um.begin(), command_um.end());
  commands_um_.resize(whole + 1, commands_um_.back());
  std::vector<float> shape_um = commands_um_[whole - 1];
  for (size_t at = 0; at < shape_um.size(); ++at)
    shape_um[at] += fraction * (commands_um_[whole][at] - shape_um[at]);
  return shape_um;
}

const Exposure& Telescope::expose(double time_s, std::span<const float> command_um,
                                  const Pointing& pointing) {
  const Change& change = conditions_.change;
  const double progress = change.progress(time_s);
  atmosphere_.sample(change.wind_time_s(time_s), wavefront_);
  // The phase's variance goes as the seeing to the power 5/3.
  const auto strength = static_cast<float>(std::pow(std::lerp(1.0, change.seeing_factor, progress), 5.0 / 6));
  for (float& path_um : wavefront_) path_um *= strength;
  const double swing = std::sin(2 * std::numbers::pi * conditions_.vibration_hz * time_s);
  instrument_.tip_tilt.add_shape(Pointing{static_cast<float>(conditions_.vibration_um * swing), 0},
                                 wavefront_);
  exposure_.open = quality_of(wavefront_, instrument_.pupil, conditions_.wavelength_um);

  instrument_.tip_tilt.add_shape(pointing, wavefront_);
  for (Mirror& mirror : instrument_.mirrors)
    mirror.shift_to(conditions_.shift_pitches + progress * change.added_shift_pitches);
  instrument_.reflect(lagged(command_um), wavefront_);
  exposure_.corrected = quality_of(wavefront_, instrument_.pupil, conditions_.wavelength_um);
  exposure_.frames.clear();
  const double brightness = std::lerp(1.0, change.photons_factor, progress);
  for (Camera& camera : instrument_.cameras)
    exposure_.frames.push_back(camera.expose(wavefront_, brightness));
  return exposure_;
}

}  // namespace aortc::sim
