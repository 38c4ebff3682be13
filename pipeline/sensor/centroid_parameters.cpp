#include "pipeline/sensor/centroid_parameters.hpp"

#include <algorithm>

#include "config/choices.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

// Returns a value for each box in use, from that many values or from an image of the whole grid.
std::vector<float> box_values(const Settings& settings, const std::string& key, const std::string& boxes_key,
                              size_t boxes) {
  const Array given = settings.array(key);
  if (!settings.has(boxes_key + ".grid") || std::ranges::max(given.shape) == given.values.size())
    return settings.vector(key, boxes, "box");
  const auto grid = settings.pair(boxes_key + ".grid");
  const auto over_grid = [&](const std::string& name) {
    return settings.image(name, static_cast<size_t>(grid[0]), static_cast<size_t>(grid[1]));
  };
  const auto image = over_grid(key);
  const auto valid = over_grid(boxes_key + ".valid");
  std::vector<float> values;
  for (size_t cell = 0; cell < image.size(); ++cell) {
    if (valid[cell] != 0) values.push_back(image[cell]);
  }
  return values;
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
