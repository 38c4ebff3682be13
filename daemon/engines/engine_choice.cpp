#include "daemon/engines/engine_choice.hpp"

#include <spdlog/fmt/fmt.h>

#include "config/choices.hpp"
#include "daemon/engines/drill.hpp"
#include "daemon/tuning/tuned_settings.hpp"

namespace aortc {
namespace {

using Obstacle = std::optional<std::string>;

constexpr const char* kPrecisionKey = "reconstructor.precision";

// Lists them for a message, the most preferred first.
std::string engines_with(bool EngineSpec::*feature) {
  std::vector<std::string_view> names;
  for (const EngineSpec& engine : kEngines) {
    if (engine.*feature) names.insert(names.begin(), engine.name);
  }
  return alternatives_text(names);
}

bool wants_float16(const Settings& settings) { return settings.text(kPrecisionKey) == "float16"; }

std::string engine_without_tuning(Settings settings) {
  settings.erase("tuning");
  return EngineChoice(settings).name();
}

}  // namespace

void EngineChoice::refuse_misfit(const Settings& settings) {
  const auto named = configured_engine(settings);
  if (!named) return;
  const EngineSpec& engine = engine_spec(*named);
  if (!engine.has_float16 && wants_float16(settings)) {
    settings.fail(kPrecisionKey, fmt::format("found float16, expected float32 with engine: {}, or engine: {}",
                                             engine.name, engines_with(&EngineSpec::has_float16)));
  }
}

Obstacle EngineChoice::against_resident(const Settings& settings) {
  // A gpu.launch other than the default implies the graph engine, perhaps to keep the GPU idle between
  // frames.
  if (settings.text("gpu.launch") != name_of(GraphOptions().launch)) return "gpu.launch asks for the graph";
  return resident_obstacle({.place = place_of(settings)});
}

GpuPlace EngineChoice::place_of(const Settings& settings) {
  const GpuPlace place{.device = static_cast<int>(settings.integer("gpu.device")),
                       .sms = static_cast<uint32_t>(settings.integer("gpu.sms"))};
  if (place.sms == 0) return place;
  if (place.sms < kFewestSms || place.sms % kSmsAtOnce != 0) {
    settings.fail("gpu.sms",
                  fmt::format("found {}, expected 0, or an even number from {}", place.sms, kFewestSms));
  }
  const auto info = configured_engine(settings) == Kind::cpu ? std::nullopt : gpu_info(place.device);
  if (info && std::cmp_greater(place.sms, info->multiprocessors)) {
    settings.fail("gpu.sms", fmt::format("found {}, expected at most the {} multiprocessors of this GPU",
                                         place.sms, info->multiprocessors));
  }
  return place;
}

EngineChoice::EngineChoice(const Settings& settings, const Parameters* compiled)
    : EngineChoice(TunedSettings(settings, compiled, engine_without_tuning)) {}

EngineChoice::EngineChoice(const TunedSettings& tuned)
    : cpu_threads(static_cast<size_t>(tuned.settings.integer("cpu.threads"))),
      realtime(tuned.settings),
      graph{.place = place_of(tuned.settings),
            .launch = launch_named(tuned.settings.text("gpu.launch")).value(),
            .group_boxes = tuned.settings.flag("gpu.group_boxes")},
      resident{.place = graph.place,
               .group_boxes = graph.group_boxes,
               .residency = tuned.settings.flag("gpu.residency"),
               .block_rows = static_cast<uint32_t>(tuned.settings.integer("gpu.block_rows")),
               .sensor_blocks = static_cast<uint32_t>(tuned.settings.integer("gpu.sensor_blocks")),
               .l2_percent = static_cast<uint32_t>(tuned.settings.integer("gpu.l2_percent"))} {
  choose_kind(tuned.settings);
  if (tuned.applied) reason = "tuned by " + tuned.settings.text("tuning");
}

void EngineChoice::choose_kind(const Settings& settings) {
  if (const auto named = configured_engine(settings)) {
    refuse_misfit(settings);
    kind = *named;
    is_named = true;
    const Obstacle obstacle = obstacle_to(kind);
    if (!obstacle) return;
    throw std::runtime_error(
        fmt::format("{}: engine: found {}, which cannot run here: {}; expected cpu or auto",
                    settings.given().at("engine").origin, name(), *obstacle));
  }

  const Obstacle not_resident = against_resident(settings);
  Obstacle not_graph;
  if (not_resident) {
    const bool lacks_precision = wants_float16(settings) && !engine_spec(Kind::graph).has_float16;
    not_graph = lacks_precision ? "the graph has no float16" : obstacle_to(Kind::graph);
  }
  kind = !not_resident ? Kind::resident : !not_graph ? Kind::graph : Kind::cpu;
  reason = "chosen by auto: " + not_resident.value_or("the GPU can run it");
  if (not_graph && not_graph != not_resident) reason += ", and " + *not_graph;
}

Obstacle EngineChoice::obstacle_to(Kind engine) const {
  if (engine == Kind::graph) return graph_obstacle(graph);
  if (engine == Kind::resident) return resident_obstacle(resident);
  return std::nullopt;
}

void EngineChoice::share_process(uint32_t first_sm) {
  graph.place.first_sm = first_sm;
  graph.place.launch_later = true;
  resident.place = graph.place;
}

Settings EngineChoice::pinned(Settings settings) const {
  settings.erase("tuning");
  settings.set("engine", name());
  settings.set("cpu.threads", static_cast<double>(cpu_threads));
  settings.set("gpu.launch", std::string(name_of(graph.launch)));
  settings.set("gpu.residency", resident.residency);
  settings.set("gpu.block_rows", static_cast<double>(resident.block_rows));
  settings.set("gpu.sensor_blocks", static_cast<double>(resident.sensor_blocks));
  settings.set("gpu.l2_percent", static_cast<double>(resident.l2_percent));
  return settings;
}

std::unique_ptr<Engine> EngineChoice::make(const Parameters& parameters,
                                           WorkerPool::Enter enter_worker) const {
  if (kind == Kind::graph) return with_drill(make_graph_engine(parameters, graph));
  if (kind == Kind::resident) return with_drill(make_resident_engine(parameters, resident));
  return with_drill(make_cpu_engine(parameters, {cpu_threads, realtime.spin, std::move(enter_worker)}));
}

// With several sensors a frame may wait for the rest of its set, so it is copied before its camera can
// overwrite it.
OpenWindow EngineChoice::window_opener(size_t sensors) const {
  if (kind == Kind::cpu || sensors != 1) return {};
  return std::bind_front(open_gpu_window, place().device);
}

}  // namespace aortc
