#include "tools/commands/sensor_text.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

using LabelledRows = std::vector<std::pair<std::string, std::string>>;

void add_pixel_rows(const Settings& settings, const std::string& key, const SensorParameters& sensor,
                    LabelledRows& rows) {
  const auto image = [&](const char* own) {
    return settings.image(key + own, sensor.frame.width, sensor.frame.height);
  };
  if (!sensor.pixel_order.empty()) rows.emplace_back("pixel order", "from a table");
  if (sensor.type != SensorType::vector) {
    rows.emplace_back("dark", range_text(image(".dark")));
    rows.emplace_back("flat", range_text(image(".flat")));
  }
  const auto bad = std::ranges::count_if(image(".bad_pixels"), [](float mark) { return mark != 0; });
  if (bad > 0) rows.emplace_back("bad pixels", std::to_string(bad));
}

std::string method_text(const Settings& settings, const std::string& key, const SensorParameters& sensor) {
  std::string method = settings.text(key + ".centroid.method");
  if (const auto details = centroider_named(method).details) method += " " + details(sensor.rule);
  return method;
}

void add_box_rows(const Settings& settings, const std::string& key, const SensorParameters& sensor,
                  LabelledRows& rows) {
  if (sensor.boxes.empty()) {
    rows.emplace_back("slopes", "none");
    return;
  }
  const auto range = [&](float BoxRule::*field) {
    std::vector<float> values(sensor.box_rules.size());
    std::ranges::transform(sensor.box_rules, values.begin(), field);
    return range_text(values);
  };
  const float fraction = sensor.rule.peak_fraction;
  rows.emplace_back("slopes", fmt::format("{} from {} boxes, in the order {}", sensor.slopes(),
                                          sensor.boxes.size(), settings.text(key + ".slope_order")));
  rows.emplace_back("centroid",
                    fmt::format("{}, threshold {}{} ({}), min_flux {:g}", method_text(settings, key, sensor),
                                range(&BoxRule::threshold),
                                fraction > 0 ? fmt::format(" or {:g} of the peak", fraction) : "",
                                settings.text(key + ".centroid.threshold_mode"), sensor.rule.min_flux));
  if (settings.has(key + ".box_weights")) rows.emplace_back("box weights", range(&BoxRule::slope_weight));
}

void add_pyramid_rows(const Settings& settings, const std::string& key, const SensorParameters& sensor,
                      LabelledRows& rows) {
  std::vector<std::string> corners;
  corners.reserve(sensor.pupils.size());
  for (const Box& pupil : sensor.pupils) corners.push_back(fmt::format("[{}, {}]", pupil.x0, pupil.y0));
  rows.emplace_back(
      "pyramid", fmt::format("pupils of {} pixels at {}", sensor.pupils[0].width, fmt::join(corners, ", ")));
  rows.emplace_back("slopes", fmt::format("{} from {} pixels of each pupil, in the order {}", sensor.slopes(),
                                          sensor.points.size(), settings.text(key + ".slope_order")));
  rows.emplace_back("divided by", fmt::format("{}, min_flux {:g}",
                                              sensor.per_pixel ? "each pixel's own light" : "the mean light",
                                              settings.number(key + ".min_flux")));
}

}  // namespace

std::string range_text(std::span<const float> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? fmt::format("{:g}", least) : fmt::format("{:g} to {:g}", least, most);
}

LabelledRows sensor_text(const Settings& settings, const SensorParameters& sensor) {
  const std::string key = "sensors." + sensor.name;
  LabelledRows rows;
  add_pixel_rows(settings, key, sensor, rows);
  switch (sensor.type) {
    case SensorType::shack_hartmann:
      add_box_rows(settings, key, sensor, rows);
      break;
    case SensorType::pyramid:
      add_pyramid_rows(settings, key, sensor, rows);
      break;
    case SensorType::intensities:
      rows.emplace_back("slopes", fmt::format("{} intensities over their sum, min_flux {:g}", sensor.slopes(),
                                              settings.number(key + ".min_flux")));
      break;
    case SensorType::vector:
      rows.emplace_back("slopes", fmt::format("{} values of a vector", sensor.slopes()));
      break;
  }
  return rows;
}

}  // namespace aortc
