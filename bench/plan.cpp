#include "bench/plan.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "bench/hard_inputs.hpp"
#include "bench/input_trial.hpp"
#include "bench/law.hpp"
#include "bench/packet_cameras.hpp"
#include "bench/rig_links.hpp"
#include "cli/command_line.hpp"
#include "cli/flag_checks.hpp"
#include "config/choices.hpp"
#include "config/yaml.hpp"
#include "daemon/ranks/job.hpp"
#include "pipeline/control/plugin_library.hpp"

namespace aortc::bench {
namespace {

constexpr int64_t kMostFrames = 20'000'000;  // each takes about 50 bytes of timings
constexpr double kDefaultSwapSeconds = 10;

using Assignments = std::vector<std::pair<std::string, Value>>;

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
        key == "tuning" || key.starts_with("control.") || key == "telemetry.allow" ||
        key.starts_with("telemetry.curve.")) {
      throw InputError("--set", key, "found a key that bench decides, expected one such as cpu.threads");
    }
    if (of_shape)
      spdlog::warn("--set: {}: the reference does not follow it, and may find commands wrong", key);
  }
  return assignments;
}

// Pins the loop to the last cores, because the first takes most of the interrupts.
void place_loop(Settings& settings, ranks::Group* ranks) {
  const auto cores = allowed_cores();
  const auto threads =
      static_cast<size_t>(settings.integer("cpu.threads")) * (ranks != nullptr ? ranks->size() : 1);
  if (cores.size() < kCoresToSpin || threads > cores.size()) return;
  if (!settings.has("realtime.spin")) settings.set("realtime.spin", true);
  if (!settings.has("realtime.cores")) {
    settings.set("realtime.cores",
                 std::vector<double>(cores.rbegin(), cores.rbegin() + static_cast<ptrdiff_t>(threads)));
  }
}

Settings adjusted_settings(const Shape& shape, const Assignments& assignments, const Arguments& arguments) {
  const std::string& rate_hz = arguments.rate_hz;
  Settings settings = settings_for(shape);
  for (const auto& [key, value] : assignments) settings.set(key, value, "--set");
  if (!rate_hz.empty()) {
    settings.set("rate_hz", parse_assignment("rate_hz=" + rate_hz, "--rate").at(0).second, "--rate");
  }
  if (settings.number("controller.gain") == 0) {
    settings.fail("controller.gain", "found 0, expected a gain under which the commands can be verified");
  }
  place_loop(settings, arguments.ranks);
  return settings;
}

uint64_t frames_for(const Arguments& arguments, double rate_hz) {
  if (arguments.frames.empty()) {
    if (arguments.inputs) return kDefaultFramesPerInput;
    return arguments.swap ? static_cast<uint64_t>(std::ceil(kDefaultSwapSeconds * rate_hz)) : kDefaultFrames;
  }
  const int64_t frames =
      parse_count("--frames", arguments.frames, kMostFrames / (arguments.inputs ? int64_t{kInputKinds} : 1));
  if (arguments.swap && static_cast<double>(frames) < rate_hz) {
    throw InputError(
        "--frames", "",
        fmt::format("found {}, expected at least a second's worth ({:g}) for --swap", frames, rate_hz));
  }
  return static_cast<uint64_t>(frames);
}

// Returns the words of `known` that the flag names, or the first of them if it names none.
std::vector<std::string_view> words_in(const char* flag, const std::vector<std::string>& lists,
                                       std::span<const std::string_view> known) {
  std::vector<std::string_view> words;
  for (const auto& name : names_in(lists, {std::string(known[0])})) {
    const auto word = std::ranges::find(known, name);
    if (word == known.end()) {
      throw InputError(flag, "",
                       fmt::format("found {}, expected {}", excerpt(name), alternatives_text(known)));
    }
    words.push_back(*word);
  }
  return words;
}

std::vector<const LawCase*> laws_in(const Arguments& arguments) {
  std::vector<const LawCase*> laws;
  for (const auto name : words_in("--law", arguments.laws, law_case_names()))
    laws.push_back(law_case_named(name));
  return laws;
}

struct Variant {
  Settings settings;
  bool residency = true;
};

// Adds a variant for each launch mode of the graph engine or each residency of the resident engine, or a
// single one for the cpu engine.
void add_tunings(const Arguments& arguments, Settings settings, std::vector<Variant>& variants) {
  using enum EngineKind;
  constexpr std::string_view kResidencies[] = {"on", "off"};
  const auto residencies = words_in("--residency", arguments.residencies, kResidencies);
  // With `engine: auto`, --launch selects the graph engine wherever that can run.
  if (!arguments.launches.empty() && !configured_engine(settings)) {
    const bool can_run = settings.text("reconstructor.precision") == "float32" &&
                         !graph_obstacle(EngineChoice(settings).graph);
    const bool resident_instead = EngineChoice(settings).kind == resident;
    if (can_run || resident_instead) settings.set("engine", engine_name(can_run ? graph : resident));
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

// One floor measures the transport alone. A second adds PCIe, if the resident engine was asked for by name.
std::vector<Variant> floor_variants(Settings settings, std::span<const Variant> measured) {
  settings.set("engine", engine_name(EngineKind::cpu));
  std::vector<Variant> floors{{settings}};
  const auto resident = std::ranges::find_if(measured, [](const Variant& variant) {
    return configured_engine(variant.settings) == EngineKind::resident;
  });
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
      throw InputError(
          "--transport", "",
          fmt::format("found {}, expected memory, zmq, mixed, direct, shm or gige", excerpt(name)));
    const uint32_t usual_slices = transport->sends_packets ? usual_packets(shape) : 1;
    for (const auto& text : names_in(arguments.slices, {std::to_string(usual_slices)})) {
      const double slices = parse_number(text).value_or(0);
      if (!(slices >= 1 && slices <= shape.side) || slices != std::floor(slices)) {
        throw InputError("--slices", "",
                         fmt::format("found {}, expected a whole number from 1 to the {} rows of {}",
                                     excerpt(text), shape.side, shape.name));
      }
      if (slices > 1 && holds_newest_only(*transport))
        throw InputError(
            "--slices", "",
            fmt::format("found {}, expected 1 with {}, which carries whole frames", slices, name));
      if (transport->sends_packets) check_packets(shape, static_cast<uint32_t>(slices));
      routes.push_back({transport, static_cast<uint32_t>(slices)});
    }
  }
  return routes;
}

Trial trial_of(const Arguments& arguments, const Shape& shape, Variant variant, const Route& route,
               uint64_t frames) {
  Settings& settings = variant.settings;
  // The memory transport cannot wake the loop, so the loop polls. At a real-time priority it must therefore
  // be set up as a spinning loop.
  if (!route.transport->has_peers() && settings.integer("realtime.priority") > 0)
    settings.set("realtime.spin", true);
  EngineChoice engine(settings_of_rank_zero(settings, arguments.ranks));
  if (!arguments.residencies.empty()) engine.resident.residency = variant.residency;
  Trial trial{&shape, settings, engine, &kLawCases[0], route.transport, route.slices, frames};
  trial.ranks = arguments.ranks;
  return trial;
}

void refuse_flags_of_absent_cases(const Arguments& arguments) {
  const auto engines = names_in(arguments.engines, {std::string(kAutoEngine)});
  const auto require_engine = [&](const char* flag, bool given, EngineKind kind) {
    if (!given ||
        std::ranges::count(engines, kAutoEngine) + std::ranges::count(engines, engine_name(kind)) > 0)
      return;
    throw InputError(flag, "",
                     fmt::format("found it with --engine {}, expected it only with {} or auto",
                                 printable(engines[0]), engine_name(kind)));
  };
  require_engine("--launch", !arguments.launches.empty(), EngineKind::graph);
  require_engine("--residency", !arguments.residencies.empty(), EngineKind::resident);
  const auto shapes = names_in(arguments.shapes);
  if (shapes.size() == 1 && shape_named(shapes[0]).pyramid &&
      !(arguments.methods.empty() && arguments.boxes.empty()))
    throw InputError(arguments.methods.empty() ? "--boxes" : "--method", "",
                     "found it with a pyramid, expected a shape with boxes");
}

void refuse_combinations(const Arguments& arguments) {
  const auto refuse = [&](const char* flag, bool given, bool with_inputs) {
    if (!given || arguments.inputs == with_inputs) return;
    throw InputError(flag, "",
                     fmt::format("found it {0} --inputs, expected it only {1}",
                                 with_inputs ? "without" : "with", with_inputs ? "with that" : "without"));
  };
  refuse("--method", !arguments.methods.empty(), true);
  refuse("--boxes", !arguments.boxes.empty(), true);
  refuse("--against", !arguments.aggressors.empty(), false);
  refuse(
      "--transport",
      std::ranges::any_of(names_in(arguments.transports), [](const auto& name) { return name != "memory"; }),
      false);
  refuse("--slices", !arguments.slices.empty(), false);
  for (const auto& name : names_in(arguments.laws)) {
    const LawCase* law = law_case_named(name);
    // A filter's command would depend on the inputs before.
    if (arguments.inputs && law != nullptr && (law->as_filter || law->as_adapted))
      throw InputError("--law", "",
                       fmt::format("found {} with --inputs, expected integrator or modal", name));
  }
  refuse("--record", !arguments.record_in.empty(), false);
  refuse("--swap", arguments.swap, false);
  refuse("--floor", arguments.floor, false);
}

void add_input_trials(const Arguments& arguments, const Shape& shape, const Settings& common, uint64_t frames,
                      std::vector<Trial>& trials) {
  constexpr std::string_view kBoxes[] = {"equal", "mixed"};
  const bool all =
      arguments.methods.empty() || names_in(arguments.methods) == std::vector<std::string>{"all"};
  auto methods = choices_of(kMethodKey);
  if (!all) methods = words_in("--method", arguments.methods, methods);
  auto boxes = words_in("--boxes", arguments.boxes, kBoxes);
  if (shape.pyramid) {
    methods = {""};
    boxes = {kBoxes[0]};
  }
  for (const std::string_view method : methods) {
    Settings settings = common;
    for (const auto& name : shape.pyramid ? std::vector<std::string>() : settings.names("sensors"))
      settings.set("sensors." + name + ".centroid.method", std::string(method), "--method");
    for (const Variant& variant : engine_variants(arguments, settings)) {
      for (const std::string_view sizes : boxes) {
        for (const LawCase* law : laws_in(arguments)) {
          trials.push_back(trial_of(arguments, shape, variant, {kTransports, 1}, frames));
          trials.back().inputs = {method, sizes == "mixed"};
          trials.back().law = law;
        }
      }
    }
  }
}

// The plain trial comes first, as the baseline for its variations.
void add_with_variations(const Arguments& arguments, const Trial& plain, std::vector<Trial>& trials) {
  trials.push_back(plain);
  if (arguments.swap) trials.emplace_back(plain).swap = true;
  if (!arguments.record_in.empty()) trials.emplace_back(plain).record_in = arguments.record_in;
  const auto names = names_in(arguments.aggressors);
  if (names == std::vector<std::string>{"all"}) {
    for (const AggressorKind& kind : aggressor_kinds()) {
      if (!kind.obstacle(plain.engine)) trials.emplace_back(plain).against = &kind;
    }
    return;
  }
  for (const auto& name : names) {
    const AggressorKind& kind = aggressor_named("--against", name);
    if (const auto why = kind.obstacle(plain.engine))
      throw std::runtime_error(fmt::format("--against: found {}, which cannot run here: {}", name, *why));
    trials.emplace_back(plain).against = &kind;
  }
}

}  // namespace

std::vector<Trial> plan_trials(const Arguments& arguments) {
  refuse_combinations(arguments);
  refuse_flags_of_absent_cases(arguments);
  const Assignments assignments = read_assignments(arguments.assignments);
  if (std::ranges::any_of(laws_in(arguments), &LawCase::as_plugin) !=
      (std::ranges::count(assignments, kPluginLibraryKey, &Assignments::value_type::first) > 0))
    throw InputError("--law", "", "found only one of a plug-in and --set controller.library, expected both");
  std::vector<Trial> trials;
  for (const auto& name : names_in(arguments.shapes, {"small", "xao", "elt", "pyramid"})) {
    const Shape& shape = shape_named(name);
    const Settings common = adjusted_settings(shape, assignments, arguments);
    const uint64_t frames = frames_for(arguments, common.number("rate_hz"));
    const auto routes = routes_for(arguments, shape);
    if (!arguments.record_in.empty()) check_recording(arguments.record_in, common);
    if (arguments.inputs) {
      add_input_trials(arguments, shape, common, frames, trials);
      continue;
    }
    const auto variants = engine_variants(arguments, common);
    for (const Variant& variant : variants) {
      for (const LawCase* law : laws_in(arguments)) {
        for (const Route& route : routes) {
          Trial plain = trial_of(arguments, shape, variant, route, frames);
          plain.law = law;
          add_with_variations(arguments, plain, trials);
        }
      }
    }
    if (!arguments.floor) continue;
    for (const Variant& variant : floor_variants(common, variants)) {
      for (const Route& route : routes) {
        Trial& floor = trials.emplace_back(trial_of(arguments, shape, variant, route, frames));
        floor.floor = true;
        floor.engine.resident.floor = floor.engine.kind == EngineChoice::Kind::resident;
      }
    }
  }
  return trials;
}

}  // namespace aortc::bench
