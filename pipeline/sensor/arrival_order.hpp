// The order in which a camera's rows complete a sensor's boxes.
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

// Returns indices into the joined vector: x and y of each box in turn. Slopes that come from no box keep
// their order.
inline std::vector<uint32_t> slopes_in_arrival_order(const SensorParameters& sensor) {
  const SlopeLayout& layout = sensor.layout;
  std::vector<uint32_t> order(sensor.slopes());
  std::iota(order.begin(), order.end(), layout.first_x);
  size_t at = 0;
  for (const uint32_t box : boxes_in_arrival_order(sensor)) {
    order[at++] = layout.first_x + box * layout.stride;
    order[at++] = layout.first_y + box * layout.stride;
  }
  return order;
}

}  // namespace aortc
