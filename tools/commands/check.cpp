// `aortc check` validates configurations and prints the pipelines that they resolve to.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "cli/command_line.hpp"
#include "cli/flag_checks.hpp"
#include "config/choices.hpp"
#include "daemon/recorder/dump.hpp"
#include "daemon/service/loop_plan.hpp"
#include "pipeline/control/control_law.hpp"
#include "pipeline/control/plugin_library.hpp"
#include "pipeline/product/rounding_error.hpp"
#include "tools/commands/ranks_text.hpp"
#include "tools/commands/sensor_text.hpp"
#include "transport/socket/access.hpp"

namespace aortc {
namespace {

void print_row(std::string_view label, const std::string& text) {
  fmt::print("{:<14} {}\n", label, printable(text));
}

std::string server_text(const std::optional<ServerLink>& link) {
  if (!link) return "none";
  return link->endpoint.address + access_text(*link);
}

void print_sensor(const Settings& settings, const SensorParameters& sensor, const Link& source) {
  const FrameFormat& frame = sensor.frame;
  print_row("sensor " + sensor.name, shape_text(frame.width, frame.height, frame.dtype));
  print_row("  source", source.describe());
  for (const auto& [label, text] : sensor_text(settings, sensor)) print_row("  " + label, text);
}

void print_control(const Settings& settings, const Parameters& parameters) {
  const ControlParameters& control = parameters.control;
  if (!parameters.can_close()) return print_row("matrix", "none, so the loop cannot close");
  const size_t further_columns = control.columns() - parameters.slopes();
  print_row("matrix", fmt::format("{} {}{} x {} slopes{}, {:.1f} MB", control.outputs(),
                                  control.has_basis() ? "modes" : "actuators",
                                  control.states > 0 ? fmt::format(" and {} states", control.states) : "",
                                  parameters.slopes(),
                                  further_columns > 0 ? fmt::format(" and {} fed back", further_columns) : "",
                                  static_cast<double>(control.matrix.values.size_bytes()) / 1e6));
  if (control.precision == Precision::float16) {
    const RoundingError error(parameters);
    print_row("  precision",
              fmt::format("float16, which changes a row by {:.2e} of its norm, and at most by {:.2e}",
                          error.typical, error.largest));
  }
  if (control.has_basis())
    print_row("basis", fmt::format("{} actuators x {} modes", parameters.actuators(), control.outputs()));
  const ControlLaw& type = configured_control_law(settings);
  std::string law(type.name);
  if (type.details != nullptr) law += " " + type.details(control);
  for (const std::string name : {"gain", "leak", "limit"}) {
    const std::string key = "controller." + name;
    if (settings.has(key) || belongs_to(*find_key(key), type.name))
      law += fmt::format(", {} {}", name, range_text(settings.array(key).values));
  }
  if (control.fed_back > 0)
    law += fmt::format(", in pseudo-open loop with a delay of {:g} frames", control.delay_frames);
  print_row("controller", law);
}

void print_mirror(const Settings& settings, const MirrorParameters& mirror, const Link& sink) {
  const WireFormat& wire = mirror.wire;
  print_row("mirror " + mirror.name, fmt::format("{} actuators", mirror.actuators));
  print_row("  sink", sink.describe());
  if (wire.counts() || !wire.pixels.empty())
    print_row("  sent as", shape_text(wire.width, wire.height, wire.dtype));
  print_row("  shapes",
            fmt::format("offset {}, park {}", range_text(mirror.offset), range_text(mirror.park)));
  print_row("  limits", fmt::format("min {}, max {}, step {}", range_text(mirror.min), range_text(mirror.max),
                                    range_text(mirror.step)));
  const std::string key = "mirrors." + mirror.name;
  std::vector<std::string> stages;
  if (const size_t channels = settings.keys_below(key + ".offsets").size())
    stages.push_back(fmt::format("{} offset channel(s)", channels));
  if (const size_t frames = mirror.disturbance.shapes.size() / mirror.actuators)
    stages.push_back(fmt::format("a disturbance of {} frame(s)", frames));
  if (const size_t dead = mirror.coupling.dead().size()) stages.push_back(fmt::format("{} dead", dead));
  if (settings.has(key + ".slaves")) stages.emplace_back("slaving");
  if (settings.flag(key + ".remove_piston")) stages.emplace_back("piston removal");
  if (const size_t pairs = mirror.neighbour.pairs.size())
    stages.push_back(fmt::format("{} pairs of neighbours within {:g}", pairs, mirror.neighbour.largest));
  if (!stages.empty()) print_row("  stages", fmt::format("{}", fmt::join(stages, ", ")));
}

void print_offload(const Parameters& parameters, const OffloadParameters& offload, const LinkPtr& sink) {
  print_row("offload " + offload.name,
            fmt::format("from {} to {}", parameters.mirrors[offload.from].name,
                        sink ? sink->describe() : parameters.mirrors[offload.to.value()].name));
  print_row("  output", fmt::format("{} {} value(s) every {} frame(s), gain {:g}", offload.outputs(),
                                    offload.increments ? "increment" : "absolute", offload.interval_frames,
                                    offload.gain));
}

std::string tuning_text(const EngineChoice& engine) {
  if (engine.kind == EngineChoice::Kind::cpu) return fmt::format("{} thread(s)", engine.cpu_threads);
  const GpuPlace& place = engine.place();
  const std::string text = engine.kind == EngineChoice::Kind::graph
                               ? fmt::format("launch {}", name_of(engine.graph.launch))
                               : fmt::format("GPU {}", place.device);
  return place.sms == 0 ? text : fmt::format("{}, {} multiprocessors", text, place.sms);
}

void print_plan(const LoopPlan& plan, size_t ranks) {
  const auto& [load, settings, compiled, wiring, engine] = plan;
  const Parameters& parameters = *compiled;
  const auto rank_lines = ranks > 1 ? ranks_text(settings, parameters, ranks)
                                    : std::vector<std::pair<std::string, std::string>>();
  print_row("loop", fmt::format("{}, {:g} Hz, deadline {:g} us, starts {}", settings.text("name"),
                                settings.number("rate_hz"), static_cast<double>(parameters.deadline_ns) / 1e3,
                                settings.text("start")));
  print_row("engine", fmt::format("{} ({}), {}", engine.name(), tuning_text(engine), engine.reason));
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const std::string sync_key = "sensors." + parameters.sensors[at].name + ".sync";
    print_sensor(settings, parameters.sensors[at], *wiring.sources[at]);
    if (at > 0) print_row("  sync", settings.text(sync_key) + (parameters.syncs[at].reuse ? ", reused" : ""));
  }
  print_control(settings, parameters);
  for (const auto& [label, text] : rank_lines) print_row(label, text);
  if (const auto& library = parameters.plugin_library) {
    print_row("plug-in", printable(library->file.string()));
    print_row("  SHA-256", library->sha256);
  }
  for (size_t at = 0; at < parameters.mirrors.size(); ++at)
    print_mirror(settings, parameters.mirrors[at], *wiring.sinks[at]);
  for (size_t at = 0; at < parameters.offloads.size(); ++at)
    print_offload(parameters, parameters.offloads[at], wiring.offload_sinks[at]);
  for (const auto& [key, setting] : settings.given()) {
    if (!setting.chosen.empty()) print_row("array", fmt::format("{} from {}", key, setting.chosen));
  }
  print_row("control", server_text(wiring.control));
  print_row("telemetry", server_text(wiring.telemetry));
  // Only an explicit folder is checked, since the default one differs under systemd.
  if (settings.flag("recorder.enabled") && settings.has("recorder.dir"))
    DumpPlace(settings).warn_if_unusable();
}

}  // namespace

void declare_check(Command& command) {
  auto configs = std::make_shared<SeveralConfigs>();
  configs->declare(command);
  auto ranks_given = std::make_shared<std::string>("1");
  command.option("--ranks N", *ranks_given, "Also print what each of so many ranks of an MPI job would hold");
  command.action([configs, ranks_given] {
    const auto ranks = static_cast<size_t>(parse_count("--ranks", *ranks_given, kMaxRanks));
    if (ranks > 1 && configs->files.size() > 1)
      throw InputError("--ranks", "", "found it with several configurations, expected one");
    for (const LoopPlan& plan : plan_loops(configs->loads(ranks > 1))) print_plan(plan, ranks);
    return 0;
  });
}

}  // namespace aortc
