#include "gpu/plan/box_records.hpp"

#include "gpu/plan/box_groups.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc::resident {

std::vector<BoxRecord> records_of(const SensorParameters& sensor, std::span<const uint32_t> record_boxes,
                                  std::span<const float> reference, std::span<const float> column_scales) {
  std::vector<BoxRecord> by_box(sensor.boxes.size());
  uint32_t column = 0;
  for (const uint32_t box : boxes_in_arrival_order(sensor)) {
    const auto pair = reference.subspan(size_t{box} * sensor.layout.stride);
    by_box[box] = {.box = sensor.boxes[box],
                   .rule = sensor.box_rules[box],
                   .reference = {pair[sensor.layout.first_x], pair[sensor.layout.first_y]},
                   .scales = {column_scales[column], column_scales[column + 1]},
                   .number = box,
                   .image_start = sensor.image_starts.empty() ? 0 : sensor.image_starts[box],
                   .column = column};
    column += 2;
  }
  std::vector<BoxRecord> records;
  for (const uint32_t box : record_boxes) records.push_back(box == kNoBox ? BoxRecord{} : by_box[box]);
  return records;
}

}  // namespace aortc::resident
