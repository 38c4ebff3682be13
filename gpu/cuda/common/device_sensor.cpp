#include "gpu/cuda/common/device_sensor.hpp"

#include <numeric>

#include "gpu/plan/box_groups.hpp"

namespace aortc {
namespace {

const std::vector<Box>& boxes_or_pupils(const SensorParameters& sensor) {
  return sensor.type == SensorType::pyramid ? sensor.pupils : sensor.boxes;
}

const std::vector<uint32_t>& starts_or_points(const SensorParameters& sensor) {
  return sensor.type == SensorType::shack_hartmann ? sensor.image_starts : sensor.points;
}

// The inverse of the pixel order. The spare pixels of the frame's last word stay where they are.
std::vector<uint32_t> places_in_image(const SensorParameters& sensor) {
  if (sensor.pixel_order.empty()) return {};
  std::vector<uint32_t> places(sensor.dark.size());
  std::iota(places.begin(), places.end(), 0U);
  for (uint32_t at = 0; at < sensor.pixel_order.size(); ++at) places[sensor.pixel_order[at]] = at;
  return places;
}

}  // namespace

DeviceSensor::DeviceSensor(const SensorParameters& sensor, size_t first_flux, const SensorOffsets& offsets)
    : frame_(sensor.frame.bytes()),
      places_(sensor.pixel_order.empty() ? 0 : sensor.dark.size()),
      sent_places_(sensor.pixel_order.size()),
      pixels_(sensor.dark.size()),
      boxes_(boxes_or_pupils(sensor).size()),
      indices_(starts_or_points(sensor).size()) {
  sent_places_.assign(sensor.pixel_order);
  places_.assign(places_in_image(sensor));
  boxes_.assign(boxes_or_pupils(sensor));
  indices_.assign(starts_or_points(sensor));
  view_ = {.frame = frame_.data(),
           .places = sensor.pixel_order.empty() ? nullptr : places_.data(),
           .sent_places = sensor.pixel_order.empty() ? nullptr : sent_places_.data(),
           .pixels = pixels_.data(),
           .boxes = boxes_.data(),
           .indices = starts_or_points(sensor).empty() ? nullptr : indices_.data(),
           .width = sensor.frame.width,
           .point_count = static_cast<uint32_t>(sensor.points.size()),
           .dark_offset = offsets.dark,
           .flat_offset = offsets.flat,
           .rule_offset = offsets.rule,
           .box_rules_offset = offsets.box_rules,
           .images_offset = offsets.images,
           .first_flux = static_cast<uint32_t>(first_flux),
           .layout = sensor.layout,
           .dtype = sensor.frame.dtype,
           .lanes_per_box_log2 = lanes_per_box_log2(sensor.boxes),
           .type = sensor.type,
           .method = sensor.method,
           .per_pixel = sensor.per_pixel};
}

}  // namespace aortc
