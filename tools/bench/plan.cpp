#include "tools/bench/plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "config/error.hpp"
#include "config/text.hpp"
#include "config/yaml.hpp"
#include "tools/bench/law.hpp"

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
        key == "tuning" || key.starts_with("control.")) {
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

// Those of `known` that the flag names, or else the first.
std::vector<std::string_view> words_in(const char* flag, const std::vector<std::string>& lists,
                                       std::span<const std::string_view> known) {
  std::vector<std::string_view> words;
  for (const auto& name : names_in(lists, {std::string(known[0])})) {
    const auto word = std::ranges::find(known, name);
    if (word == known.end()) {
      throw InputError(flag, "",
                       fmt::format("found {}, expected {} or {}", excerpt(name),
                                   fmt::join(known.first(known.size() - 1), ", "), known.back()));
    }
    words.push_back(*word);
  }
  return words;
}

struct Variant {
  Settings settings;
  bool residency = true;
};

// Each launch of the graph, each residency of the resident engine, or the cpu engine once.
void add_tunings(const Arguments& arguments, Settings settings, std::vector<Variant>& variants) {
  using enum EngineChoice::Kind;
  constexpr std::string_view kResidencies[] = {"on", "off"};
  const auto residencies = words_in("--residency", arguments.residencies, kResidencies);
  // To name launches is to ask for the graph, where it can run.
  if (!arguments.launches.empty() && settings.text("engine") == "auto") {
    const bool can_run = settings.text("reconstructor.precision") == "float32" &&
                         !graph_obstacle(EngineChoice(settings).graph);
    const bool resident_instead = EngineChoice(settings).kind == resident;
    if (can_run || resident_instead) settings.set("engine", std::string(can_run ? "graph" : "resident"));
  }
  const size_t first = variants.size();
  for (const auto& launch : names_in(arguments.launches, {settings.text("gpu.launch")})) {
    settings.set("gpu.launch", launch, "--launch");
    const auto kind = EngineChoice(settings).kind;
    if (kind != graph && variants.size() > first) continue;
    for (const auto residency : std::span(residencies).first(kind == resident ? residencies.size() : 1))
      variants.push_back({settings, residency == "on"});
  }
}

std::vector<Variant> engine_variants(const Arguments& arguments, Settings settings) {
  const auto engines = names_in(arguments.engines, {settings.text("engine")});
  std::vector<Variant> variants;
  for (const auto& precision : names_in(arguments.precisions, {settings.text("reconstructor.precision")})) {
    settings.set("reconstructor.precision", precision,
                 arguments.precisions.empty() ? "--set" : "--precision");
    for (const auto& engine : engines) {
      settings.set("engine", engine, arguments.engines.empty() ? "--set" : "--engine");
      add_tunings(arguments, settings, variants);
    }
  }
  return variants;
}

// The transport alone, and with PCIe where the resident engine is asked for by name.
std::vector<Variant> floor_variants(Settings settings, std::span<const Variant> measured) {
  settings.set("engine", std::string("cpu"));
  std::vector<Variant> floors{{settings}};
  const auto resident = std::ranges::find(
      measured, "resident", [](const Variant& variant) { return variant.settings.text("engine"); });
  if (resident != measured.end()) floors.push_back({resident->settings});
  return floors;
}

void check_recording(const std::string& folder, const Settings& settings) {
  if (std::error_code ignored; !std::filesystem::is_directory(folder, ignored))
    throw InputError("--record", "", fmt::format("found {}, expected a folder", excerpt(folder)));
  if (!settings.flag("recorder.enabled"))
    settings.fail("recorder.enabled", "found false, expected true with --record");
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
    if (!arguments.record_in.empty()) check_recording(arguments.record_in, common);
    const auto add = [&](Variant variant, std::string_view law, const Route& route, bool swap, bool floor) {
      Settings& settings = variant.settings;
      // Nothing would wake the loop, so it needs the care that spinning at a priority does.
      if (route.transport->kind == Transport::Kind::memory && settings.integer("realtime.priority") > 0)
        settings.set("realtime.spin", true);
      EngineChoice engine(settings);
      if (!arguments.residencies.empty()) engine.resident.residency = variant.residency;
      engine.resident.floor = floor && engine.kind == EngineChoice::Kind::resident;
      trials.push_back({&shape, settings, engine, law, route.transport, route.slices, frames, swap, floor});
    };
    const auto variants = engine_variants(arguments, common);
    for (const Variant& variant : variants) {
      for (const auto law : words_in("--law", arguments.laws, kLaws)) {
        for (const Route& route : routes) {
          add(variant, law, route, false, false);
          if (arguments.swap) add(variant, law, route, true, false);
          if (arguments.record_in.empty()) continue;
          add(variant, law, route, false, false);
          trials.back().record_in = arguments.record_in;
        }
      }
    }
    if (!arguments.floor) continue;
    for (const Variant& variant : floor_variants(common, variants)) {
      for (const Route& route : routes) add(variant, kLaws[0], route, false, true);
    }
  }
  return trials;
}

}  // namespace aortc::bench
