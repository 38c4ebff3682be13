#include "gpu/plan/table_bank.hpp"

#include "base/same_bits.hpp"

namespace aortc {
namespace {

// Pixels are calibrated as they arrive, before they are put in their places.
std::vector<float> in_order_sent(std::vector<float> table, std::span<const uint32_t> pixel_order) {
  if (pixel_order.empty()) return table;
  std::vector<float> sent(table.size());
  for (size_t at = 0; at < pixel_order.size(); ++at) sent[pixel_order[at]] = table[at];
  return sent;
}

void update_sensor(const SensorOffsets& offsets, const SensorParameters& held, const SensorParameters& sensor,
                   const WriteTable& write) {
  if (!have_same_bits(held.dark, sensor.dark))
    write(offsets.dark, in_order_sent(sensor.dark, sensor.pixel_order));
  if (!have_same_bits(held.flat, sensor.flat))
    write(offsets.flat, in_order_sent(sensor.flat, sensor.pixel_order));
  write(offsets.rule, as_floats(std::span(&sensor.rule, 1)));
  if (!have_same_bits(held.box_rules, sensor.box_rules))
    write(offsets.box_rules, as_floats(std::span(sensor.box_rules)));
  if (!have_same_bits(held.box_images, sensor.box_images)) write(offsets.images, sensor.box_images);
}

}  // namespace

void TableBank::update(const TableLayout& layout, const Parameters& parameters, const WriteTable& write) {
  // If a write throws, the bank counts as empty, and the next update fills all of it.
  const Contents held = std::exchange(held_, {});
  const ControlParameters& control = parameters.control;
  if (!have_same_bits(held.reference, parameters.reference))
    write(layout.law().reference, parameters.reference);
  if (!have_same_bits(held.gain, control.gain)) write(layout.law().gain, control.gain);
  if (!have_same_bits(held.limit, control.limit)) write(layout.law().limit, control.limit);
  const SensorParameters none;
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    if (held.sensors.shares(parameters.sensors, at)) continue;
    update_sensor(layout.sensor(at), held.sensors.empty() ? none : held.sensors[at], parameters.sensors[at],
                  write);
  }
  held_ = {parameters.reference, control.gain, control.limit, parameters.sensors};
}

}  // namespace aortc
