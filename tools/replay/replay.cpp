// `aortc replay` runs a recording through the loop again, and compares the results with those recorded.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "cli/key_use.hpp"
#include "tools/replay/player.hpp"

namespace aortc {
namespace replay {
namespace {

void require_something_to_compare(const Recording& recording) {
  const Manifest& manifest = recording.manifest();
  if (!manifest.streams.pixels || !(manifest.streams.slopes || manifest.streams.commands)) {
    throw InputError(recording.folder().string(), "streams",
                     fmt::format("found {}, expected pixels, and slopes or commands to compare with",
                                 fmt::join(manifest.streams.names(), ", ")));
  }
  if (manifest.frames() == 0) throw InputError(recording.folder().string(), "", "found no frame to replay");
}

int run(const ConfigArguments& arguments) {
  Recording recording(arguments.file);
  require_something_to_compare(recording);
  const Manifest& manifest = recording.manifest();
  Comparison comparison;
  std::optional<Player> player;
  std::optional<std::string> inexact_because;
  for (const Segment& segment : manifest.segments) {
    if (!player || segment.follows_gap) player.emplace(recording, arguments.overrides(), segment);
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
  // The recording holds each decision to hold or to fault, so the checks are not made again.
  KeyUse use = offline_key_use({"name", "realtime", "recorder", "telemetry", "safety"});
  use.used.emplace_back("safety.ramp_s");
  restrict_keys(command, *arguments, std::move(use));
  command.action([arguments] { return replay::run(*arguments); });
}

}  // namespace aortc
