#include "gpu/plan/box_records.hpp"

#include "base/same_bits.hpp"
#include "gpu/plan/box_groups.hpp"
#include "pipeline/sensor/arrival_order.hpp"

namespace aortc::resident {
namespace {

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
                   .column = column,
                   .image_floats = image_floats(sensor, box)};
    column += 2;
  }
  std::vector<BoxRecord> records;
  for (const uint32_t box : record_boxes) records.push_back(box == kNoBox ? BoxRecord{} : by_box[box]);
  return records;
}

}  // namespace

void RecordBank::update(const Plan& plan, const Parameters& parameters, std::span<const float> scales,
                        std::vector<Array> reference_products, const WriteTable& write) {
  // If a write throws, the bank counts as empty, and the next update fills all of it.
  const auto held_sensors = std::exchange(sensors_, {});
  const bool same_scales = have_same_bits(std::exchange(scales_, {}), scales);
  auto held_products = std::exchange(reference_products_, {});
  held_products.resize(reference_products.size());
  if (!same_scales) write(plan.scales_offset, scales);
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const SensorPlace& place = plan.view.sensors[at];
    if (!have_same_bits(held_products[at].values, reference_products[at].values))
      write(place.reference_product, reference_products[at].values);
    if (same_scales && held_sensors.shares(parameters.sensors, at)) continue;
    const auto records = records_of(parameters.sensors[at], plan.record_boxes[at], parameters.reference,
                                    scales.subspan(place.part.column_scales - plan.scales_offset));
    write(place.records, as_floats(std::span(records)));
  }
  sensors_ = parameters.sensors;
  reference_products_ = std::move(reference_products);
  scales_.assign(scales.begin(), scales.end());
}

}  // namespace aortc::resident
