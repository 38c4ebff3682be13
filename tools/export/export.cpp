// `aortc export` converts a recording to the AO Telemetry (AOT) format.
#include <spdlog/fmt/chrono.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <limits>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/version.hpp"
#include "cli/output_rule.hpp"
#include "cli/stop_signals.hpp"
#include "tools/export/aot_system.hpp"

namespace aortc::aot {
namespace {

constexpr std::string_view kAoModes[] = {"SCAO", "SLAO", "GLAO", "MOAO", "LTAO", "MCAO"};

struct ExportArguments {
  std::string folder, file, ao_mode = "SCAO";
  int64_t first = 0, frames = 0;
  OutputRule rule;
};

void check_arguments(const ExportArguments& arguments) {
  if (std::ranges::count(kAoModes, arguments.ao_mode) == 0) {
    throw InputError(
        "--ao-mode", {},
        fmt::format("found {}, expected one of {}", excerpt(arguments.ao_mode), fmt::join(kAoModes, ", ")));
  }
  for (const auto& [flag, value] : {std::pair{"--first", arguments.first}, {"--frames", arguments.frames}}) {
    if (value < 0) throw InputError(flag, {}, fmt::format("found {}, expected 0 or more", value));
  }
  // An earlier export is not replaced either, since it may be all that is left of another recording.
  if (!arguments.rule.force()) require_new_file(arguments.file);
  arguments.rule.check({{.path = arguments.file}});
}

std::string iso_date(int64_t utc_ns) {
  return fmt::format("{:%FT%T}.{:06}", fmt::gmtime(time_t{utc_ns / kSecondNs}), utc_ns % kSecondNs / 1000);
}

double unix_seconds(const Step& frame) {
  const auto [seconds, rest_ns] = std::lldiv(frame.utc_ns, kSecondNs);
  return static_cast<double>(seconds) + static_cast<double>(rest_ns) * 1e-9;
}

int export_recording(const ExportArguments& arguments) {
  check_arguments(arguments);
  const FrameRange stretch(arguments.folder, arguments.first,
                           arguments.frames > 0 ? arguments.frames : std::numeric_limits<int64_t>::max());
  Document document;
  Notes notes = stretch.notes();
  document.rows["AOT_TIME"].push_back(
      {{"UID", kFrameTimes},
       {"TIMESTAMPS", stretch.list(unix_seconds)},
       {"FRAME_NUMBERS", stretch.list([](const Step& frame) { return static_cast<double>(frame.frame); })}});
  add_sensors(stretch, document, notes);
  add_loops(stretch, document, notes);
  notes.emplace_back(
      "Commands are in the units of each mirror, not metres. The telescope and guide stars are "
      "placeholders.");

  const std::string frames = fmt::format("frames {} to {} of {}", stretch.first(),
                                         stretch.first() + stretch.frames() - 1, stretch.manifest().frames());
  // The notes travel with the file, for those who never saw this output.
  document.keywords = {{"TIMESYS", "UTC"},
                       {"AO-MODE", arguments.ao_mode},
                       {"DATE-BEG", iso_date(stretch.first_frame().utc_ns)},
                       {"DATE-END", iso_date(stretch.last_frame().utc_ns)},
                       {"SYS-NAME", stretch.manifest().name},
                       {"CONFIG", fmt::format("Exported by aortc {}: {}. {}", program_version(), frames,
                                              fmt::join(notes, " "))}};

  // Either signal would otherwise end the program with its draft left behind.
  std::signal(SIGXFSZ, SIG_IGN);
  StopSignals signals;
  write(document, arguments.file, arguments.rule.force(), [&] {
    if (signals.arrived()) throw std::runtime_error("interrupted; nothing was written");
  });
  fmt::print("{}: {}\n{}\n", printable(arguments.file), frames, fmt::join(notes, "\n"));
  return 0;
}

}  // namespace
}  // namespace aortc::aot

namespace aortc {

void declare_export(Command& command) {
  auto arguments = std::make_shared<aot::ExportArguments>();
  command.required("DIR", arguments->folder, "The recording");
  command.required("--aot FILE", arguments->file, "The new FITS file, in the AO Telemetry format");
  command.option("--first", arguments->first, "The first frame, counted from 0 through all segments");
  command.option("--frames", arguments->frames, "At most this many frames; 0 is all");
  command.option("--ao-mode MODE", arguments->ao_mode, "SCAO, SLAO, GLAO, MOAO, LTAO or MCAO");
  arguments->rule.declare(command, ", or an earlier export");
  command.action([arguments] { return aot::export_recording(*arguments); });
}

}  // namespace aortc
