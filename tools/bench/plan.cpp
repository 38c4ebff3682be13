#include "tools/bench/plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "config/error.hpp"
#include "config/text.hpp"
#include "config/yaml.hpp"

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
    if (key == "reconstructor.precision") continue;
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

// The settings for each precision and engine, and for each launch where that engine is the graph.
std::vector<Settings> engine_variants(const Arguments& arguments, Settings settings) {
  const auto launches = names_in(arguments.launches, {settings.text("gpu.launch")});
  const auto engines = names_in(arguments.engines, {settings.text("engine")});
  std::vector<Settings> variants;
  for (const auto& precision : names_in(arguments.precisions, {settings.text("reconstructor.precision")})) {
    settings.set("reconstructor.precision", precision,
                 arguments.precisions.empty() ? "--set" : "--precision");
    for (const auto& engine : engines) {
      settings.set("engine", engine, arguments.engines.empty() ? "--set" : "--engine");
      const size_t first = variants.size();
      for (const auto& launch : launches) {
        settings.set("gpu.launch", launch, "--launch");
        if (EngineChoice(settings).graph || variants.size() == first) variants.push_back(settings);
      }
    }
  }
  return variants;
}

// How frames travel.
struct Route {
  const Transport* transport;
  uint32_t slices;
};

std::vector<Route> routes_for(const Arguments& arguments, const Shape& shape) {
  std::vector<Route> routes;
  for (const auto& name : names_in(arguments.transports, {"memory"})) {
    const auto* transport = std::ranges::find(kTransports, name, &Transport::name);
    if (transport == std::end(kTransports))
      throw InputError("--transport", "",
                       fmt::format("found {}, expected memory, zmq, mixed, direct or shm", excerpt(name)));
    for (const auto& text : names_in(arguments.slices, {"1"})) {
      const double slices = parse_number(text).value_or(0);
      if (!(slices >= 1 && slices <= shape.side) || slices != std::floor(slices)) {
        throw InputError("--slices", "",
                         fmt::format("found {}, expected a whole number from 1 to the {} rows of {}",
                                     excerpt(text), shape.side, shape.name));
      }
      if (slices > 1 && transport->kind == Transport::Kind::shm)
        throw InputError("--slices", "",
                         fmt::format("found {}, expected 1 with shm, which carries whole frames", slices));
      routes.push_back({transport, static_cast<uint32_t>(slices)});
    }
  }
  return routes;
}

}  // namespace

std::vector<Trial> plan_trials(const Arguments& arguments) {
  const Assignments assignments = read_assignments(arguments.assignments);
  std::vector<Trial> trials;
  for (const auto& name : names_in(arguments.shapes, {"small", "xao", "elt", "pyramid"})) {
    const Shape& shape = shape_named(name);
    const Settings common = adjusted_settings(shape, assignments, arguments.rate_hz);
    const uint64_t frames = frames_for(arguments, common.number("rate_hz"));
    const auto routes = routes_for(arguments, shape);
    const auto add = [&](Settings settings, const Route& route, bool swap, bool floor) {
      // Nothing would wake the loop, so it needs the care that spinning at a priority does.
      if (route.transport->kind == Transport::Kind::memory && settings.integer("realtime.priority") > 0)
        settings.set("realtime.spin", true);
      trials.push_back(
          {&shape, settings, EngineChoice(settings), route.transport, route.slices, frames, swap, floor});
    };
    for (const Settings& settings : engine_variants(arguments, common)) {
      for (const Route& route : routes) {
        add(settings, route, false, false);
        if (arguments.swap) add(settings, route, true, false);
      }
    }
    if (!arguments.floor) continue;
    Settings bare = common;
    bare.set("engine", std::string("cpu"));
    for (const Route& route : routes) add(bare, route, false, true);
  }
  return trials;
}

}  // namespace aortc::bench
