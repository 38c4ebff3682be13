#include "tests/contract/random_scenario.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "tests/contract/reference.hpp"

namespace aortc::test {
namespace {

void zero_some(Random& random, std::span<float> values, double share) {
  for (float& value : values) value *= random.chance(share) ? 0 : 1;
}

std::vector<float> random_mask(Random& random, size_t count) {
  if (random.chance(0.4)) return {};
  auto mask = random.floats(count, 0.1, 2);
  zero_some(random, std::span(mask).subspan(1), 0.3);
  return mask;
}

void draw_grid(Random& random, int least_side, Shape& shape) {
  Grid grid{};
  std::array<int, 2> side{};
  for (size_t axis = 0; axis < 2; ++axis) {
    grid.count[axis] = random.whole(1, 9);
    grid.size[axis] = random.whole(least_side, 14);
    grid.origin[axis] = random.real(-0.5, 4);
    grid.pitch[axis] = grid.size[axis] * random.real(0.7, 1.4);
    const double last = std::floor(grid.origin[axis] + (grid.count[axis] - 1) * grid.pitch[axis] + 0.5);
    side[axis] = static_cast<int>(last) + grid.size[axis] + random.whole(0, 2);
  }
  grid.valid = random_mask(random, static_cast<size_t>(grid.count[0]) * grid.count[1]);
  shape.width = side[0];
  shape.height = side[1];
  shape.grid = grid;
}

void draw_table(Random& random, int least_side, Shape& shape) {
  shape.width = random.whole(least_side, 90);
  shape.height = random.whole(least_side, 70);
  const int largest = random.chance(0.3) ? 60 : 12;
  for (int left = random.whole(1, 70); left > 0; --left) {
    const int width = random.whole(least_side, std::min(largest, shape.width));
    const int height = random.whole(least_side, std::min(largest, shape.height));
    shape.table.push_back(
        {random.whole(0, shape.width - width), random.whole(0, shape.height - height), width, height});
  }
}

void draw_pupils(Random& random, Shape& shape) {
  const int size = random.whole(1, 30);
  const int half_width = size + random.whole(0, 3);
  const int half_height = size + random.whole(0, 3);
  for (int pupil = 0; pupil < 4; ++pupil) {
    shape.pupils.push_back({pupil % 2 * half_width + random.whole(0, half_width - size),
                            pupil / 2 * half_height + random.whole(0, half_height - size), size, size});
  }
  shape.width = 2 * half_width;
  shape.height = 2 * half_height;
  shape.valid = random_mask(random, static_cast<size_t>(size) * size);
}

Array random_picture(Random& random, const Shape& shape, double low, double high) {
  const bool one_box = shape.grid && random.chance(0.5);
  const size_t width = one_box ? shape.grid->size[0] : shape.width;
  const size_t height = one_box ? shape.grid->size[1] : shape.height;
  return Array::from({height, width}, random.floats(width * height, low, high));
}

void redraw_centroid(Random& random, Sensor& sensor) {
  const Shape& shape = sensor.shape;
  const auto boxes = boxes_of(shape);
  const double threshold = random.chance(0.2) ? 0 : random.real(1, 30);
  sensor.thresholds =
      random.floats(boxes.size(), random.chance(0.5) ? threshold : 0.8 * threshold, threshold);
  sensor.box_weights = random.floats(boxes.size(), 0.5, 1.5);
  zero_some(random, sensor.box_weights, 0.05);
  sensor.peak_fraction = random.chance(0.7) ? 0 : static_cast<float>(random.real(0.05, 0.7));
  sensor.subtract = random.chance(0.5);

  int least_side = 9;
  for (const Rectangle& box : boxes) least_side = std::min({least_side, box.width, box.height});
  sensor.brightest = random.whole(1, std::max(1, least_side * least_side - 1));
  sensor.search = random.whole(1, std::max(1, (least_side - 1) / 2));
  sensor.pictures.clear();
  if (shape.method == "weighted_cog") sensor.pictures = {random_picture(random, shape, 0.1, 2)};
  if (shape.method == "correlation") sensor.pictures = {random_picture(random, shape, 300, 500)};
  if (shape.method == "matched_filter")
    sensor.pictures = {random_picture(random, shape, -3, 3), random_picture(random, shape, -3, 3)};
}

void redraw_sensor(Random& random, Sensor& sensor) {
  const Shape& shape = sensor.shape;
  sensor.dark = random.floats(shape.pixels(), 0, 20);
  sensor.flat = random.floats(shape.pixels(), 0.8, 1.25);
  sensor.bad_pixels = random.floats(shape.pixels(), -2, 2);
  zero_some(random, sensor.bad_pixels, 0.98);
  // An intensity is about 1 / count, which a larger reference would drown.
  const double scale = shape.type == "intensities" ? 1 / static_cast<double>(slopes_of(shape)) : 0.5;
  sensor.reference = random.floats(slopes_of(shape), -scale, scale);
  sensor.min_flux = random.chance(0.5) ? 0 : static_cast<float>(random.real(20, 200));
  if (shape.has_boxes()) redraw_centroid(random, sensor);
}

Array random_matrix(Random& random, size_t rows, size_t columns) {
  const double scale = 1 / std::sqrt(columns);
  return Array::from({rows, columns}, random.floats(rows * columns, -scale, scale));
}

double nearest_held(DataType dtype, double value) {
  with_value_type(dtype, [&]<class Raw>(Raw) {
    using Limits = std::numeric_limits<Raw>;
    value = static_cast<Raw>(std::clamp<double>(value, Limits::lowest(), Limits::max()));
  });
  return value;
}

// A huge pixel would outweigh all others of a sensor without boxes.
double extreme_pixel(Random& random, const Shape& shape) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (shape.dtype != DataType::float32 && shape.dtype != DataType::float64) {
    return shape.has_boxes() ? nearest_held(shape.dtype, random.chance(0.5) ? kInfinity : -kInfinity) : 0;
  }
  const double too_large = shape.dtype == DataType::float64 ? 1e300 : kInfinity;
  const double choices[] = {std::nan(""), kInfinity, -kInfinity, too_large, 0x1p60, -0x1p60};
  return choices[random.whole(0, shape.has_boxes() ? 5 : 3)];
}

}  // namespace

Shape random_shape(Random& random, const SensorKind& kind, DataType dtype) {
  Shape shape{.type = kind.type,
              .method = kind.method,
              .dtype = dtype,
              .per_pixel = kind.per_pixel,
              .interleaved = random.chance(0.5)};
  if (shape.has_boxes()) {
    const int least_side =
        shape.method == "correlation" || shape.method == "brightest" ? random.whole(3, 7) : 1;
    (random.chance(0.5) ? draw_grid : draw_table)(random, least_side, shape);
  } else if (shape.type == "pyramid") {
    draw_pupils(random, shape);
  } else {
    shape.width = random.whole(1, 70);
    shape.height = random.whole(1, 40);
    shape.valid = random_mask(random, shape.pixels());
  }
  return random.chance(0.3) ? scrambled(random, shape) : shape;
}

Shape scrambled(Random& random, Shape shape) {
  auto& order = shape.pixel_order;
  order.resize(shape.pixels());
  std::iota(order.begin(), order.end(), 0.0F);
  for (int at = static_cast<int>(order.size()) - 1; at > 0; --at)
    std::swap(order[at], order[random.whole(0, at)]);
  return shape;
}

std::vector<Shape> shapes_of_every_kind(Random& random) {
  std::vector<Shape> shapes;
  for (const SensorKind& kind : kSensorKinds)
    shapes.push_back(random_shape(random, kind, kPixelTypes[random.whole(0, 6)]));
  for (int at = static_cast<int>(shapes.size()) - 1; at > 0; --at)
    std::swap(shapes[at], shapes[random.whole(0, at)]);
  return shapes;
}

LawShape random_law_shape(Random& random) {
  const auto sometimes = [&](int most) {
    return static_cast<size_t>(random.chance(0.5) ? random.whole(1, most) : 0);
  };
  return {static_cast<size_t>(random.whole(1, 140)), sometimes(20), sometimes(150), sometimes(300)};
}

Scenario random_scenario(Random& random, const std::vector<Shape>& shapes, const LawShape& law) {
  Scenario scenario{.law = {.shape = law}};
  for (const Shape& shape : shapes) scenario.sensors.push_back({.shape = shape});
  redraw_tables(random, scenario);
  redraw_matrix(random, scenario);
  redraw_modes_to_commands(random, scenario);
  return scenario;
}

void redraw_tables(Random& random, Scenario& scenario) {
  for (Sensor& sensor : scenario.sensors) redraw_sensor(random, sensor);
  Law& law = scenario.law;
  law.gain = random.floats(law.shape.outputs, 0.2, 0.9);
  law.limit = random.floats(law.shape.outputs, 0, 1);
  for (float& limit : law.limit) limit = random.chance(0.7) ? HUGE_VALF : limit;
}

void redraw_matrix(Random& random, Scenario& scenario) {
  const LawShape& shape = scenario.law.shape;
  if (shape.outputs == 0) return;
  scenario.law.matrix =
      random_matrix(random, shape.outputs + shape.extra_rows, scenario.slopes() + shape.feedback);
  if (shape.extra_rows > 0)
    scenario.law.sides[index_of(Side::states)] = random_matrix(random, shape.extra_rows, shape.outputs);
}

void redraw_modes_to_commands(Random& random, Scenario& scenario) {
  const LawShape& shape = scenario.law.shape;
  if (shape.mapped == 0) return;
  scenario.law.modes_to_commands = random_matrix(random, shape.mapped, shape.outputs);
  scenario.law.sides[index_of(Side::modes)] = random_matrix(random, shape.outputs, shape.mapped);
}

Frame random_frame(Random& random, const Sensor& sensor) {
  const Shape& shape = sensor.shape;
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
  const double extreme_share =
      !shape.has_boxes() ? 0.01
                         : 0.2 * static_cast<double>(boxes.size()) / static_cast<double>(shape.pixels());
  const double threshold = sensor.thresholds.empty() ? 0 : std::ranges::max(sensor.thresholds);
  Frame frame(shape.pixels());
  for (size_t at = 0; at < frame.size(); ++at) {
    // Levels keep clear of the threshold, where float32 and float64 may rightly fall on different sides.
    const double level = bright[at] && !shaded[at] ? random.real(1.5 * threshold + 5, 230)
                                                   : random.real(-10, 0.7 * threshold - 2);
    frame[at] = nearest_held(shape.dtype, sensor.dark[at] + level);
    if (!shaded[at] && random.chance(std::min(extreme_share, 0.05))) frame[at] = extreme_pixel(random, shape);
  }
  return frame;
}

Inputs random_inputs(Random& random, const Scenario& scenario) {
  const LawShape& law = scenario.law.shape;
  Inputs inputs{.carry = random.floats(law.outputs, -1, 1), .feedback = random.floats(law.feedback, -9, 9)};
  for (const Sensor& sensor : scenario.sensors) inputs.frames.push_back(random_frame(random, sensor));
  for (size_t side = 0; side < kSideCount; ++side) {
    const Array& matrix = scenario.law.sides[side];
    if (!matrix.values.empty() && random.chance(0.7))
      inputs.sides[side] = random.floats(matrix.shape[1], -1, 1);
  }
  return inputs;
}

}  // namespace aortc::test
