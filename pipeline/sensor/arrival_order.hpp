// The order in which a camera's rows complete a sensor's boxes or points.
#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

inline uint32_t rows_needed(const Box& box) { return uint32_t{box.y0} + box.height; }

inline std::vector<uint32_t> boxes_in_arrival_order(const SensorParameters& sensor) {
  std::vector<uint32_t> order(sensor.boxes.size());
  std::iota(order.begin(), order.end(), 0U);
  std::ranges::stable_sort(order, {}, [&](uint32_t box) { return rows_needed(sensor.boxes[box]); });
  return order;
}

// For each point, the rows that must have arrived for it and for all points before it.
inline std::vector<uint32_t> rows_needed_by_points(const SensorParameters& sensor) {
  const std::vector<Box> pupils = sensor.pupils.empty() ? std::vector<Box>(1) : sensor.pupils;
  std::vector<uint32_t> needed;
  uint32_t rows = 0;
  for (const uint32_t point : sensor.points) {
    for (const Box& pupil : pupils) {
      const uint32_t pixel = corner_of(pupil, sensor.frame.width) + point;
      const uint32_t sent = sensor.pixel_order.empty() ? pixel : sensor.pixel_order[pixel];
      rows = std::max(rows, sent / sensor.frame.width + 1);
    }
    needed.push_back(rows);
  }
  return needed;
}

// Returns indices into the joined vector: x and y of each box, or of each point of a pyramid, in turn. Other
// slopes keep their order.
inline std::vector<uint32_t> slopes_in_arrival_order(const SensorParameters& sensor) {
  const SlopeLayout& layout = sensor.layout;
  std::vector<uint32_t> order(sensor.slopes());
  std::iota(order.begin(), order.end(), layout.first_x);
  std::vector<uint32_t> pairs = boxes_in_arrival_order(sensor);
  if (sensor.type == SensorType::pyramid) {
    pairs.resize(sensor.points.size());
    std::iota(pairs.begin(), pairs.end(), 0U);
  }
  size_t at = 0;
  for (const uint32_t pair : pairs) {
    order[at++] = layout.first_x + pair * layout.stride;
    order[at++] = layout.first_y + pair * layout.stride;
  }
  return order;
}

}  // namespace aortc
