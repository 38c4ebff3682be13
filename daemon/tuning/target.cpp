#include "daemon/tuning/target.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/utsname.h>

#include <fstream>

#include "base/text.hpp"
#include "config/engines.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

std::string sensor_shape(const Settings& settings, const SensorParameters& sensor) {
  const std::string key = "sensors." + sensor.name;
  std::string text = fmt::format("{} {}{}, {} slopes", settings.text(key + ".type"),
                                 shape_text(sensor.frame.width, sensor.frame.height, sensor.frame.dtype),
                                 sensor.pixel_order.empty() ? "" : " scrambled", sensor.slopes());
  if (sensor.per_pixel) text += " per pixel";
  if (sensor.boxes.empty()) return text;
  size_t pixels = 0;
  for (const Box& box : sensor.boxes) pixels += size_t{box.width} * box.height;
  return fmt::format("{} by {} from {} pixels", text, settings.text(key + ".centroid.method"), pixels);
}

// The text covers only what takes a new engine to change, since a tuning is checked only when an engine is
// chosen.
std::string loop_shape(const Settings& settings, const Parameters& parameters) {
  std::string text;
  for (const SensorParameters& sensor : parameters.sensors) text += sensor_shape(settings, sensor) + "; ";
  if (!parameters.can_close()) return text + "no matrix";
  const ControlParameters& control = parameters.control;
  text += fmt::format("matrix {} x {} {}", control.rows(), control.columns(),
                      control.precision == Precision::float16 ? "float16" : "float32");
  if (control.has_basis()) text += fmt::format("; basis {} x {}", parameters.actuators(), control.outputs());
  return text;
}

}  // namespace

// Arm kernels give no model name, so the architecture stands in for it.
std::string cpu_model() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  utsname system{};
  uname(&system);
  return system.machine;
}

TuningTarget TuningTarget::here(const Settings& settings, const Parameters& parameters) {
  TuningTarget target{.cpu = cpu_model(),
                      .gpu = "none",
                      .shape = loop_shape(settings, parameters),
                      .spin = settings.flag("realtime.spin")};
  if (configured_engine(settings) == EngineKind::cpu) return target;
  if (const auto info = gpu_info(static_cast<int>(settings.integer("gpu.device")))) {
    const int64_t sms = settings.integer("gpu.sms");
    target.gpu = fmt::format("{}, {} multiprocessors", info->name, sms > 0 ? sms : info->multiprocessors);
  }
  return target;
}

}  // namespace aortc
