#include "tests/contract/scenario.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "tests/contract/reference.hpp"

namespace aortc::test {
namespace {

Array vector_array(const std::vector<float>& values) { return Array::from({values.size()}, values); }

template <class Number>
std::vector<double> pair_of(std::array<Number, 2> pair) {
  return {pair.begin(), pair.end()};
}

void set_boxes(Settings& settings, const Shape& shape) {
  const std::string key = "sensors.wfs.subapertures";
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

void set_mirror(Settings& settings, const Scenario& scenario) {
  settings.set("reconstructor.matrix", scenario.matrix);
  settings.set("controller.gain", scenario.gain);
  settings.set("controller.leak", scenario.leak);
  settings.add_entry("mirrors", "dm");
  settings.set("mirrors.dm.actuators", static_cast<double>(scenario.shape.actuators));
  settings.set("mirrors.dm.offset", vector_array(scenario.offset));
  settings.set("mirrors.dm.limits.min", scenario.min);
  settings.set("mirrors.dm.limits.max", scenario.max);
  if (scenario.step) settings.set("mirrors.dm.limits.step", *scenario.step);
}

void draw_grid(Random& random, Shape& shape) {
  Grid grid{};
  std::array<int, 2> side{};
  for (size_t axis = 0; axis < 2; ++axis) {
    grid.count[axis] = random.whole(1, 9);
    grid.size[axis] = random.whole(1, 14);
    grid.origin[axis] = random.real(-0.5, 4);
    grid.pitch[axis] = grid.size[axis] * random.real(0.7, 1.4);
    const double last = std::floor(grid.origin[axis] + (grid.count[axis] - 1) * grid.pitch[axis] + 0.5);
    side[axis] = static_cast<int>(last) + grid.size[axis] + random.whole(0, 2);
  }
  if (random.chance(0.5)) {
    grid.valid = random.floats(static_cast<size_t>(grid.count[0]) * grid.count[1], -2, 2);
    for (size_t at = 1; at < grid.valid.size(); ++at) grid.valid[at] *= random.chance(0.3) ? 0 : 1;
  }
  shape.width = side[0];
  shape.height = side[1];
  shape.grid = grid;
}

void draw_table(Random& random, Shape& shape) {
  shape.width = random.whole(1, 90);
  shape.height = random.whole(1, 70);
  const int largest = random.chance(0.3) ? 60 : 12;
  for (int left = random.whole(1, 70); left > 0; --left) {
    const int width = random.whole(1, std::min(largest, shape.width));
    const int height = random.whole(1, std::min(largest, shape.height));
    shape.table.push_back(
        {random.whole(0, shape.width - width), random.whole(0, shape.height - height), width, height});
  }
}

double nearest_held(DataType dtype, double value) {
  with_value_type(dtype, [&]<class Raw>(Raw) {
    using Limits = std::numeric_limits<Raw>;
    value = static_cast<Raw>(std::clamp<double>(value, Limits::lowest(), Limits::max()));
  });
  return value;
}

double extreme_pixel(Random& random, DataType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (dtype != DataType::float32 && dtype != DataType::float64) {
    return nearest_held(dtype, random.chance(0.5) ? kInfinity : -kInfinity);
  }
  const double too_large = dtype == DataType::float64 ? 1e300 : kInfinity;
  const double choices[] = {std::nan(""), kInfinity, -kInfinity, too_large, 0x1p60, -0x1p60};
  return choices[random.whole(0, 5)];
}

}  // namespace

Settings settings_of(const Scenario& scenario) {
  const Shape& shape = scenario.shape;
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.set("sensors.wfs.frame.width", static_cast<double>(shape.width));
  settings.set("sensors.wfs.frame.height", static_cast<double>(shape.height));
  settings.set("sensors.wfs.frame.dtype", std::string(name_of(shape.dtype)));
  settings.set("sensors.wfs.dark", vector_array(scenario.dark));
  settings.set("sensors.wfs.flat", vector_array(scenario.flat));
  settings.set("sensors.wfs.centroid.threshold", double{scenario.threshold});
  settings.set("sensors.wfs.centroid.threshold_mode", std::string(scenario.subtract ? "subtract" : "zero"));
  settings.set("sensors.wfs.min_flux", double{scenario.min_flux});
  settings.set("sensors.wfs.slope_order", std::string(shape.interleaved ? "xyxy" : "xxyy"));
  set_boxes(settings, shape);
  if (!scenario.reference.empty()) settings.set("sensors.wfs.reference", vector_array(scenario.reference));
  if (shape.actuators > 0) set_mirror(settings, scenario);
  return settings;
}

Shape random_shape(Random& random, DataType dtype) {
  Shape shape{.dtype = dtype, .interleaved = random.chance(0.5)};
  shape.actuators = random.whole(1, 140);
  (random.chance(0.5) ? draw_grid : draw_table)(random, shape);
  return shape;
}

Scenario random_scenario(Random& random, const Shape& shape) {
  Scenario scenario{.shape = shape, .offset = random.floats(shape.actuators, -0.2, 0.2)};
  redraw_tables(random, scenario);
  redraw_matrix(random, scenario);
  if (random.chance(0.5)) {
    scenario.min = random.real(-0.6, -0.3);
    scenario.max = random.real(0.3, 0.6);
  }
  if (random.chance(0.5)) scenario.step = random.real(0.05, 0.3);
  return scenario;
}

void redraw_tables(Random& random, Scenario& scenario) {
  scenario.dark = random.floats(scenario.shape.pixels(), 0, 20);
  scenario.flat = random.floats(scenario.shape.pixels(), 0.8, 1.25);
  for (float& flat : scenario.flat) flat *= random.chance(0.02) ? 0 : 1;  // masked pixels
  scenario.reference = random.floats(2 * boxes_of(scenario.shape).size(), -0.5, 0.5);
  scenario.threshold = random.chance(0.2) ? 0 : static_cast<float>(random.real(1, 30));
  scenario.subtract = random.chance(0.5);
  scenario.min_flux = random.chance(0.5) ? 0 : static_cast<float>(random.real(20, 200));
  scenario.gain = random.real(0.2, 0.9);
  scenario.leak = random.chance(0.3) ? 0 : random.real(0.01, 0.3);
}

void redraw_matrix(Random& random, Scenario& scenario) {
  const size_t rows = scenario.shape.actuators;
  const size_t columns = scenario.reference.size();
  if (rows == 0) return;
  const double scale = 1 / std::sqrt(columns);
  scenario.matrix = Array::from({rows, columns}, random.floats(rows * columns, -scale, scale));
}

Frame random_frame(Random& random, const Scenario& scenario) {
  const Shape& shape = scenario.shape;
  std::vector<bool> bright(shape.pixels());
  for (auto&& pixel : bright) pixel = random.chance(0.4);
  std::vector<bool> shaded(shape.pixels());
  const auto boxes = boxes_of(shape);
  for (const Rectangle& box : boxes) {
    if (boxes.size() < 3 || !random.chance(0.1)) continue;
    for (int y = box.y0; y < box.y0 + box.height; ++y) {
      std::fill_n(shaded.begin() + ptrdiff_t{y} * shape.width + box.x0, box.width, true);
    }
  }

  // An extreme pixel outweighs the rest of its box, so most boxes must have none.
  const double extreme_share = 0.2 * static_cast<double>(boxes.size()) / static_cast<double>(shape.pixels());
  Frame frame(shape.pixels());
  for (size_t at = 0; at < frame.size(); ++at) {
    // Levels keep clear of the threshold, where float32 and float64 may rightly fall on different sides.
    const double level = bright[at] && !shaded[at] ? random.real(1.5 * scenario.threshold + 5, 230)
                                                   : random.real(-10, 0.7 * scenario.threshold - 2);
    frame[at] = nearest_held(shape.dtype, scenario.dark[at] + level);
    if (!shaded[at] && random.chance(std::min(extreme_share, 0.05)))
      frame[at] = extreme_pixel(random, shape.dtype);
  }
  return frame;
}

}  // namespace aortc::test
