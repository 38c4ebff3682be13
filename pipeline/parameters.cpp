#include "pipeline/parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <limits>

#include "config/clock.hpp"
#include "config/settings.hpp"
#include "pipeline/geometry.hpp"

namespace aortc {
namespace {

void append(std::vector<float>& joined, const std::vector<float>& part) {
  joined.insert(joined.end(), part.begin(), part.end());
}

std::vector<float> pixel_table(const Settings& settings, const std::string& key, const FrameFormat& frame) {
  auto table = settings.image(key, frame.width, frame.height);
  table.resize(table.size() + kSparePixels);
  return table;
}

void add_sensor(const Settings& settings, const std::string& name, Parameters& parameters) {
  const std::string key = "sensors." + name;
  SensorParameters sensor{.name = name};
  sensor.frame.width = static_cast<uint32_t>(settings.integer(key + ".frame.width"));
  sensor.frame.height = static_cast<uint32_t>(settings.integer(key + ".frame.height"));
  sensor.frame.dtype = data_type_named(settings.text(key + ".frame.dtype")).value();
  sensor.dark = pixel_table(settings, key + ".dark", sensor.frame);
  sensor.flat = pixel_table(settings, key + ".flat", sensor.frame);
  sensor.boxes = resolve_boxes(settings, key + ".subapertures", sensor.frame);

  const auto threshold = static_cast<float>(settings.number(key + ".centroid.threshold"));
  const bool subtract = settings.text(key + ".centroid.threshold_mode") == "subtract";
  sensor.rule = {threshold, subtract ? threshold : 0, static_cast<float>(settings.number(key + ".min_flux"))};

  const auto first = static_cast<uint32_t>(parameters.slopes());
  const auto boxes = static_cast<uint32_t>(sensor.boxes.size());
  sensor.layout = settings.text(key + ".slope_order") == "xxyy" ? SlopeLayout{first, first + boxes, 1}
                                                                : SlopeLayout{first, first + 1, 2};
  append(parameters.reference, settings.vector(key + ".reference", 2 * sensor.boxes.size(), "slope"));
  parameters.sensors.push_back(std::move(sensor));
}

// A shape written with the same number as a limit may round to just outside it, and is then moved onto it.
std::vector<float> shape_within(const Settings& settings, const std::string& key,
                                const std::vector<float>& min, const std::vector<float>& max) {
  auto shape = settings.vector(key, min.size(), "actuator");
  for (size_t at = 0; at < shape.size(); ++at) {
    const float inside = std::clamp(shape[at], min[at], max[at]);
    if (std::nextafter(shape[at], inside) != inside) {
      settings.fail(
          key, fmt::format("found {} at actuator {}, expected a value within the limits {:.7g} to {:.7g}",
                           shape[at], at, min[at], max[at]));
    }
    shape[at] = inside;
  }
  return shape;
}

void add_mirror(const Settings& settings, const std::string& name, Parameters& parameters) {
  const std::string key = "mirrors." + name;
  const auto actuators = static_cast<size_t>(settings.integer(key + ".actuators"));
  const auto min = settings.vector(key + ".limits.min", actuators, "actuator");
  auto max = settings.vector(key + ".limits.max", actuators, "actuator");
  for (size_t at = 0; at < actuators; ++at) {
    if (min[at] > max[at]) {
      settings.fail(key + ".limits",
                    fmt::format("found min {} and max {} at actuator {}, expected min <= max "
                                "once both are rounded inward to float32",
                                min[at], max[at], at));
    }
  }
  const auto step = settings.has(key + ".limits.step")
                        ? settings.vector(key + ".limits.step", actuators, "actuator")
                        : std::vector<float>(actuators, std::numeric_limits<float>::infinity());
  const auto offset = shape_within(settings, key + ".offset", min, max);
  const auto park = settings.has(key + ".park") ? shape_within(settings, key + ".park", min, max) : offset;

  for (size_t at = 0; at < actuators; ++at) {
    const float largest = std::max(std::abs(offset[at]), std::abs(park[at]));
    if (const float spacing = std::nextafter(largest, FLT_MAX) - largest; step[at] < spacing) {
      settings.fail(
          key + ".limits.step",
          fmt::format("found {} at actuator {}, expected at least {}, or float32 cannot move from {}",
                      step[at], at, spacing, largest));
    }
  }

  parameters.mirrors.push_back({name, parameters.actuators(), actuators});
  append(parameters.actuator.offset, offset);
  append(parameters.actuator.park, park);
  append(parameters.actuator.min, min);
  append(parameters.actuator.max, max);
  append(parameters.actuator.step, step);
}

void add_reconstructor(const Settings& settings, Parameters& parameters) {
  const std::string key = "reconstructor.matrix";
  if (parameters.slopes() == 0) settings.fail(key, "found a matrix, expected a sensor with subapertures too");
  if (parameters.actuators() == 0) settings.fail(key, "found a matrix, expected a mirror too");
  const size_t outputs = parameters.actuators();
  parameters.matrix = settings.matrix(key, outputs, parameters.slopes(), "(actuators, slopes)");
  parameters.gain.assign(outputs, static_cast<float>(settings.number("controller.gain")));
  parameters.retention.assign(outputs, static_cast<float>(1 - settings.number("controller.leak")));
}

void add_timing(const Settings& settings, Parameters& parameters) {
  if (settings.has("rate_hz")) parameters.period_ns = seconds_to_ns(1 / settings.number("rate_hz"));
  parameters.deadline_ns = settings.has("deadline_us") ? seconds_to_ns(settings.number("deadline_us") * 1e-6)
                                                       : parameters.period_ns;
  parameters.safety = {.ramp_ns = seconds_to_ns(settings.number("safety.ramp_s")),
                       .frame_timeout_ns = seconds_to_ns(settings.number("safety.frame_timeout_s")),
                       .hold_ns = seconds_to_ns(settings.number("safety.hold_s")),
                       .resume_frames = settings.integer("safety.resume_frames"),
                       .min_lit = settings.number("safety.min_lit"),
                       .max_saturated = settings.number("safety.max_saturated")};
}

}  // namespace

bool Parameters::same_shape(const Parameters& other) const {
  const auto same_sensor = [](const SensorParameters& one, const SensorParameters& another) {
    return one.frame == another.frame && one.boxes == another.boxes && one.layout == another.layout;
  };
  return outputs() == other.outputs() && std::ranges::equal(sensors, other.sensors, same_sensor);
}

Parameters compile(const Settings& settings) {
  const auto sensors = settings.names("sensors");
  const auto mirrors = settings.names("mirrors");
  if (sensors.size() != 1)
    settings.fail("sensors", fmt::format("found {} sensors, expected one", sensors.size()));
  if (mirrors.size() > 1)
    settings.fail("mirrors", fmt::format("found {} mirrors, expected one", mirrors.size()));

  Parameters parameters;
  for (const auto& name : sensors) add_sensor(settings, name, parameters);
  for (const auto& name : mirrors) add_mirror(settings, name, parameters);
  if (settings.has("reconstructor")) add_reconstructor(settings, parameters);
  add_timing(settings, parameters);
  return parameters;
}

}  // namespace aortc
