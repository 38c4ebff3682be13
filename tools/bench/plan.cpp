#include "tools/bench/plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "config/error.hpp"
#include "config/text.hpp"
#include "config/yaml.hpp"
#include "tools/bench/machine.hpp"

namespace aortc::bench {
namespace {

constexpr double kMostFrames = 2e7;  // each takes about 50 bytes of timings
constexpr double kDefaultSwapSeconds = 10;
constexpr size_t kCoresToSpin = 4;

using Assignments = std::vector<std::pair<std::string, Value>>;

std::vector<std::string> names_in(const std::vector<std::string>& lists, std::vector<std::string> fallback) {
  std::vector<std::string> names;
  for (const auto& list : lists) {
    for (const auto name : split(list, ',')) names.emplace_back(trimmed(name));
  }
  return lists.empty() ? std::move(fallback) : std::move(names);
}

Assignments read_assignments(const std::vector<std::string>& texts) {
  Assignments assignments;
  for (const auto& text : texts) {
    for (auto& assignment : parse_assignment(text, "--set")) assignments.push_back(std::move(assignment));
  }
  for (const auto& [key, value] : assignments) {
    const bool of_shape =
        key.starts_with("sensors.") || key.starts_with("mirrors.") || key.starts_with("reconstructor.");
    if ((of_shape && find_key(key)->change != Change::any_time) || key == "start" || key == "state_dir" ||
        key.starts_with("control.")) {
      throw InputError("--set", key, "found a key that bench decides, expected one such as cpu.threads");
    }
    if (of_shape)
      spdlog::warn("--set: {}: the reference does not follow it, and may find commands wrong", key);
  }
  return assignments;
}

// The last cores, because the first takes most of the interrupts.
void place_loop(Settings& settings) {
  const auto cores = allowed_cores();
  const auto threads = static_cast<size_t>(settings.integer("cpu.threads"));
  if (cores.size() < kCoresToSpin || threads > cores.size()) return;
  if (!settings.has("realtime.spin")) settings.set("realtime.spin", true);
  if (!settings.has("realtime.cores")) {
    settings.set("realtime.cores",
                 std::vector<double>(cores.rbegin(), cores.rbegin() + static_cast<ptrdiff_t>(threads)));
  }
}

Settings adjusted_settings(const Shape& shape, const Assignments& assignments, const std::string& rate_hz) {
  Settings settings = settings_for(shape);
  for (const auto& [key, value] : assignments) settings.set(key, value, "--set");
  if (!rate_hz.empty()) {
    settings.set("rate_hz", parse_assignment("rate_hz=" + rate_hz, "--rate").at(0).second, "--rate");
  }
  if (settings.number("controller.gain") == 0) {
    settings.fail("controller.gain", "found 0, expected a gain under which the commands can be verified");
  }
  place_loop(settings);
  return settings;
}

uint64_t frames_for(const Arguments& arguments, double rate_hz) {
  if (arguments.frames.empty()) {
    return arguments.swap ? static_cast<uint64_t>(std::ceil(kDefaultSwapSeconds * rate_hz)) : kDefaultFrames;
  }
  const double frames = parse_number(arguments.frames).value_or(0);
  if (frames < 1 || frames > kMostFrames || frames != std::floor(frames)) {
    throw InputError("--frames", "",
                     fmt::format("found {}, expected a whole number from 1 to {:.0f}",
                                 excerpt(arguments.frames), kMostFrames));
  }
  if (arguments.swap && frames < rate_hz) {
    throw InputError(
        "--frames", "",
        fmt::format("found {}, expected at least a second's worth ({:g}) for --swap", frames, rate_hz));
  }
  return static_cast<uint64_t>(frames);
}

// The settings for each engine, and for each launch where that engine is the graph.
std::vector<Settings> engine_variants(const Arguments& arguments, Settings settings) {
  const auto launches = names_in(arguments.launches, {settings.text("gpu.launch")});
  std::vector<Settings> variants;
  for (const auto& engine : names_in(arguments.engines, {settings.text("engine")})) {
    settings.set("engine", engine, arguments.engines.empty() ? "--set" : "--engine");
    const size_t first = variants.size();
    for (const auto& launch : launches) {
      settings.set("gpu.launch", launch, "--launch");
      if (EngineChoice(settings).graph || variants.size() == first) variants.push_back(settings);
    }
  }
  return variants;
}

}  // namespace

std::vector<Trial> plan_trials(const Arguments& arguments) {
  const Assignments assignments = read_assignments(arguments.assignments);
  const auto transports = names_in(arguments.transports, {"memory"});
  for (const auto& transport : transports) {
    if (transport == "memory" || transport == "zmq") continue;
    throw InputError("--transport", "", fmt::format("found {}, expected memory or zmq", excerpt(transport)));
  }

  std::vector<Trial> trials;
  for (const auto& name : names_in(arguments.shapes, {"small", "xao", "elt", "pyramid"})) {
    const Shape& shape = shape_named(name);
    const Settings common = adjusted_settings(shape, assignments, arguments.rate_hz);
    const uint64_t frames = frames_for(arguments, common.number("rate_hz"));
    for (const Settings& settings : engine_variants(arguments, common)) {
      for (const auto& transport : transports) {
        trials.push_back({&shape, settings, EngineChoice(settings), transport, frames, false});
        if (arguments.swap)
          trials.push_back({&shape, settings, EngineChoice(settings), transport, frames, true});
      }
    }
  }
  return trials;
}

}  // namespace aortc::bench
