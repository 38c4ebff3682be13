#include "pipeline/sensor/centroid_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include "config/choices.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

// Returns a value for each box in use, from that many values or from an image of the whole grid.
std::vector<float> box_values(const Settings& settings, const std::string& key, const std::string& boxes_key,
                              size_t boxes) {
  if (!settings.has(boxes_key + ".grid") || !settings.holds_array(key))
    return settings.vector(key, boxes, "box");
  const auto grid = settings.pair(boxes_key + ".grid");
  const auto columns = static_cast<size_t>(grid[0]);
  const auto rows = static_cast<size_t>(grid[1]);
  const Array given = settings.array(
      key,
      one_of_shapes({{boxes}, {rows, columns}, {rows * columns}},
                    fmt::format("one number, shape ({},) with a value for each box, or the grid's ({}, {})",
                                boxes, rows, columns)));
  if (shapes_match(given.shape, {boxes})) return settings.vector(key, boxes, "box");
  return settings.gather(key, given, rows * columns, settings.cells(boxes_key + ".valid", columns, rows));
}

}  // namespace

void add_centroid_parameters(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  const std::string centroid = key + ".centroid";
  const Centroider& centroider = centroider_named(checked_choice(settings, centroid + ".method"));
  sensor.method = centroider.method();
  sensor.rule.peak_fraction = static_cast<float>(settings.number(centroid + ".peak_fraction"));
  sensor.rule.subtracted_share = settings.text(centroid + ".threshold_mode") == "subtract" ? 1 : 0;
  const auto thresholds =
      box_values(settings, centroid + ".threshold", key + ".subapertures", sensor.boxes.size());
  const auto weights = box_values(settings, key + ".box_weights", key + ".subapertures", sensor.boxes.size());
  for (size_t box = 0; box < sensor.boxes.size(); ++box)
    sensor.box_rules.push_back({thresholds[box], weights[box]});
  if (!sensor.boxes.empty() && centroider.compile != nullptr) centroider.compile(settings, centroid, sensor);
}

}  // namespace aortc
