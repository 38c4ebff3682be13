#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "config/error.hpp"
#include "daemon/engine_choice.hpp"
#include "daemon/wiring.hpp"
#include "tools/command_line.hpp"

namespace aortc {
namespace {

void print_row(std::string_view label, const std::string& text) {
  fmt::print("{:<14} {}\n", label, printable(text));
}

std::string range_text(std::span<const float> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? fmt::format("{:g}", least) : fmt::format("{:g} to {:g}", least, most);
}

std::string link_text(const ZmqLink& link) {
  return fmt::format("{} {} {}{}", link.pattern, link.endpoint.bind ? "binds" : "connects to",
                     link.endpoint.address, link.header ? "" : ", no header");
}

std::string server_text(const std::optional<ServerLink>& link) {
  if (!link) return "none";
  return link->endpoint.address + (link->curve ? ", with CURVE" : "");
}

void print_sensor(const Settings& settings, const SensorParameters& sensor, const ZmqLink& source) {
  const std::string key = "sensors." + sensor.name;
  const FrameFormat& frame = sensor.frame;
  print_row("sensor " + sensor.name,
            fmt::format("{} x {} {}", frame.width, frame.height, name_of(frame.dtype)));
  print_row("  source", link_text(source));
  print_row("  dark", range_text(std::span(sensor.dark).first(frame.pixels())));
  print_row("  flat", range_text(std::span(sensor.flat).first(frame.pixels())));
  if (sensor.boxes.empty()) return print_row("  slopes", "none");
  print_row("  slopes", fmt::format("{} from {} boxes, in the order {}", 2 * sensor.boxes.size(),
                                    sensor.boxes.size(), settings.text(key + ".slope_order")));
  print_row("  centroid", fmt::format("{}, threshold {:g} ({}), min_flux {:g}",
                                      settings.text(key + ".centroid.method"), sensor.rule.threshold,
                                      settings.text(key + ".centroid.threshold_mode"), sensor.rule.min_flux));
}

void print_mirror(const ActuatorParameters& all, const MirrorParameters& mirror, const ZmqLink& sink) {
  const auto own = [&](const std::vector<float>& values) {
    return range_text(std::span(values).subspan(mirror.first, mirror.actuators));
  };
  print_row("mirror " + mirror.name, fmt::format("{} actuators", mirror.actuators));
  print_row("  sink", link_text(sink));
  print_row("  shapes", fmt::format("offset {}, park {}", own(all.offset), own(all.park)));
  print_row("  limits", fmt::format("min {}, max {}, step {}", own(all.min), own(all.max), own(all.step)));
}

int check(const ConfigArguments& config) {
  const Settings settings = config.load();
  const Parameters parameters = compile(settings);
  const Wiring wiring(settings);
  const EngineChoice engine(settings);

  print_row("loop", fmt::format("{}, {:g} Hz, deadline {:g} us, starts {}", settings.text("name"),
                                settings.number("rate_hz"), static_cast<double>(parameters.deadline_ns) / 1e3,
                                settings.text("start")));
  print_row("engine", fmt::format("{} ({}), {}", engine.name(),
                                  engine.graph ? "launch " + settings.text("gpu.launch")
                                               : fmt::format("{} thread(s)", engine.cpu.threads),
                                  engine.reason));
  print_sensor(settings, parameters.sensors[0], wiring.source);
  if (parameters.can_close()) {
    print_row("matrix",
              fmt::format("{} actuators x {} slopes, {:.1f} MB", parameters.outputs(), parameters.slopes(),
                          static_cast<double>(parameters.matrix.values.size_bytes()) / 1e6));
    print_row("controller",
              fmt::format("{}, gain {:g}, leak {:g}", settings.text("controller.type"),
                          settings.number("controller.gain"), settings.number("controller.leak")));
  } else {
    print_row("matrix", "none, so the loop cannot close");
  }
  for (size_t at = 0; at < parameters.mirrors.size(); ++at) {
    print_mirror(parameters.actuator, parameters.mirrors[at], wiring.sinks[at]);
  }
  print_row("control", server_text(wiring.control));
  print_row("telemetry", server_text(wiring.telemetry));
  return 0;
}

}  // namespace

void declare_check(Command& command) {
  auto config = std::make_shared<ConfigArguments>();
  config->declare(command);
  command.action([config] { return check(*config); });
}

}  // namespace aortc
