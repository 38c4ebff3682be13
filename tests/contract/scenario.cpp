#include "tests/contract/scenario.hpp"

namespace aortc::test {
namespace {

Array vector_array(const std::vector<float>& values) { return Array::from({values.size()}, values); }

template <class Number>
std::vector<double> pair_of(std::array<Number, 2> pair) {
  return {pair.begin(), pair.end()};
}

void set_boxes(Settings& settings, const std::string& key, const Shape& shape) {
  if (const auto& grid = shape.grid) {
    settings.set(key + ".grid", pair_of(grid->count));
    settings.set(key + ".size", pair_of(grid->size));
    settings.set(key + ".origin", pair_of(grid->origin));
    settings.set(key + ".pitch", pair_of(grid->pitch));
    if (!grid->valid.empty()) settings.set(key + ".valid", vector_array(grid->valid));
  } else if (!shape.table.empty()) {
    std::vector<float> values;
    for (const Rectangle& box : shape.table) {
      for (const int value : {box.x0, box.y0, box.width, box.height})
        values.push_back(static_cast<float>(value));
    }
    settings.set(key, Array::from({shape.table.size(), 4}, values));
  }
}

void set_centroid(Settings& settings, const std::string& key, const Sensor& sensor) {
  const std::string& method = sensor.shape.method;
  settings.set(key + ".method", method);
  if (!sensor.thresholds.empty()) settings.set(key + ".threshold", vector_array(sensor.thresholds));
  settings.set(key + ".peak_fraction", double{sensor.peak_fraction});
  settings.set(key + ".threshold_mode", std::string(sensor.subtract ? "subtract" : "zero"));
  if (method == "weighted_cog") settings.set(key + ".weights", sensor.pictures[0]);
  if (method == "brightest") settings.set(key + ".pixels", static_cast<double>(sensor.brightest));
  if (method == "correlation") {
    settings.set(key + ".image", sensor.pictures[0]);
    settings.set(key + ".search", static_cast<double>(sensor.search));
  }
  if (method == "matched_filter") {
    settings.set(key + ".filter_x", sensor.pictures[0]);
    settings.set(key + ".filter_y", sensor.pictures[1]);
  }
}

void set_pupils(Settings& settings, const std::string& key, const Shape& shape) {
  std::vector<float> origins;
  for (const Rectangle& pupil : shape.pupils) {
    for (const int value : {pupil.x0, pupil.y0}) origins.push_back(static_cast<float>(value));
  }
  settings.set(key + ".pupils.origins", Array::from({4, 2}, origins));
  settings.set(key + ".pupils.size", static_cast<double>(shape.pupils[0].width));
  settings.set(key + ".normalisation", std::string(shape.per_pixel ? "pixel" : "mean"));
}

void set_sensor(Settings& settings, const std::string& key, const Sensor& sensor) {
  const Shape& shape = sensor.shape;
  const auto set_array = [&](const char* own, const std::vector<float>& values) {
    if (!values.empty()) settings.set(key + own, vector_array(values));
  };
  settings.set(key + ".type", shape.type);
  settings.set(key + ".frame.width", static_cast<double>(shape.width));
  settings.set(key + ".frame.height", static_cast<double>(shape.height));
  settings.set(key + ".frame.dtype", std::string(name_of(shape.dtype)));
  set_array(".pixel_order", shape.pixel_order);
  set_array(".bad_pixels", sensor.bad_pixels);
  set_array(".reference", sensor.reference);
  set_array(".box_weights", sensor.box_weights);
  set_array(shape.type == "pyramid" ? ".pupils.valid" : ".valid", shape.valid);
  if (shape.type == "vector") return;
  set_array(".dark", sensor.dark);
  set_array(".flat", sensor.flat);
  settings.set(key + ".min_flux", double{sensor.min_flux});
  if (shape.type == "intensities") return;
  settings.set(key + ".slope_order", std::string(shape.interleaved ? "xyxy" : "xxyy"));
  if (shape.type == "pyramid") return set_pupils(settings, key, shape);
  set_boxes(settings, key + ".subapertures", shape);
  set_centroid(settings, key + ".centroid", sensor);
}

}  // namespace

size_t Scenario::slopes() const {
  size_t count = 0;
  for (const Sensor& sensor : sensors) count += sensor.reference.size();
  return count;
}

Settings settings_of(const Scenario& scenario) {
  Settings settings;
  for (size_t at = 0; at < scenario.sensors.size(); ++at) {
    const std::string name = "wfs" + std::to_string(at);
    settings.add_entry("sensors", name);
    set_sensor(settings, "sensors." + name, scenario.sensors[at]);
  }
  return settings;
}

// An engine knows no control law, so its part of one is filled in directly.
Parameters parameters_of(const Scenario& scenario, const Parameters* previous) {
  Parameters parameters = compile(settings_of(scenario), previous);
  const Law& law = scenario.law;
  if (law.shape.outputs == 0) return parameters;
  parameters.mirrors.push_back({.actuators = law.shape.mapped > 0 ? law.shape.mapped : law.shape.outputs});
  parameters.control.matrix = law.matrix;
  parameters.control.precision = law.precision;
  parameters.control.modes_to_commands = law.modes_to_commands;
  parameters.control.commands_to_modes.matrix = law.sides[index_of(Side::modes)];
  parameters.control.tracking.matrix = law.sides[index_of(Side::states)];
  parameters.control.gain = law.gain;
  parameters.control.limit = law.limit;
  parameters.control.states = law.shape.extra_rows;
  return parameters;
}

}  // namespace aortc::test
