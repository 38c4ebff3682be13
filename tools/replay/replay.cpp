// `aortc replay` runs a recording through the loop again, and compares the results with those recorded.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/key_use.hpp"
#include "pipeline/control/plugin_library.hpp"
#include "tools/replay/player.hpp"

namespace aortc {
namespace replay {
namespace {

void require_something_to_compare(const Recording& recording) {
  const Manifest& manifest = recording.manifest();
  const Streams& streams = manifest.streams;
  if (streams.pixels ? !streams.slopes && !streams.commands : !streams.slopes || !streams.commands) {
    throw InputError(recording.folder().string(), "streams",
                     fmt::format("found {}, expected two of pixels, slopes and commands",
                                 fmt::join(streams.names(), ", ")));
  }
  if (manifest.frames() == 0) throw InputError(recording.folder().string(), "", "found no frame to replay");
}

// A recording may come from anybody, so the library that it names is never opened.
std::shared_ptr<const PluginLibrary> named_plugin(Recording& recording, const ConfigArguments& arguments,
                                                  const std::string& file) {
  const Settings settings =
      recording.settings(recording.manifest().segments[0].generation, arguments.overrides());
  if (!settings.has(kPluginLibraryKey)) {
    if (file.empty()) return nullptr;
    throw InputError("--plugin", "", "found it, expected it only for a recording of a plug-in");
  }
  if (!file.empty()) return load_plugin_library(file, settings);
  throw InputError("--plugin", "",
                   fmt::format("missing, expected the library that was recorded as {}, with SHA-256 {}",
                               printable(settings.text(kPluginLibraryKey)), settings.text(kPluginHashKey)));
}

int run(const ConfigArguments& arguments, const std::string& plugin_file) {
  Recording recording(arguments.file);
  require_something_to_compare(recording);
  for (const std::string& assignment : arguments.assignments) {
    if (!recording.manifest().streams.pixels && trimmed(assignment).starts_with("sensors"))
      throw InputError("--set", "sensors", "found it, expected it only for a recording with pixels");
  }
  const Manifest& manifest = recording.manifest();
  const auto plugin = named_plugin(recording, arguments, plugin_file);
  Comparison comparison;
  std::optional<Player> player;
  std::optional<std::string> inexact_because;
  for (const Segment& segment : manifest.segments) {
    if (!player || segment.follows_gap) player.emplace(recording, arguments.overrides(), segment, plugin);
    player->play(segment, comparison);
    if (!inexact_because) inexact_because = player->inexact_because();
  }

  fmt::print("{} frame(s) in {} segment(s), with {} gap(s), on {}\n", manifest.frames(),
             manifest.segments.size(), manifest.gaps.size(), player->engine_text());
  if (manifest.ending == "cut_short") fmt::print("the dump was cut short, and lacks its oldest frames\n");
  if (comparison.bit_for_bit()) {
    fmt::print("it matches bit for bit\n");
    return 0;
  }
  fmt::print("{}", comparison.differences_text());
  if (inexact_because) fmt::print("rounding is allowed for, since {}\n", *inexact_because);
  if (const auto& mismatch = comparison.first_mismatch())
    throw std::runtime_error("first mismatch: " + *mismatch);
  fmt::print("it matches within rounding\n");
  return 0;
}

}  // namespace
}  // namespace replay

void declare_replay(Command& command) {
  auto arguments = std::make_shared<ConfigArguments>();
  command.required("DIR", arguments->file, "A recording or a dump");
  declare_overrides(command, *arguments);
  auto plugin_file = std::make_shared<std::string>();
  command.option("--plugin FILE", *plugin_file,
                 "The library of a plug-in law, which is loaded only if it is named here");
  // The recording holds each decision to hold or to fault, so the checks are not made again.
  KeyUse use = offline_key_use({"name", "realtime", "recorder", "telemetry", "safety", kPluginLibraryKey});
  use.used.emplace_back("safety.ramp_s");
  restrict_keys(command, *arguments, std::move(use));
  command.action([arguments, plugin_file] { return replay::run(*arguments, *plugin_file); });
}

}  // namespace aortc
