#include "daemon/driver/profile.hpp"

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc {
namespace {

std::vector<Layout::Rectangle> rectangles_of(std::span<const Box> boxes) {
  std::vector<Layout::Rectangle> rectangles;
  for (const Box& box : boxes) rectangles.push_back({box.x0, box.y0, box.width, box.height});
  return rectangles;
}

Layout layout_of(const Settings& settings, const Parameters& parameters) {
  Layout layout{.has_matrix = parameters.can_close()};
  for (const SensorParameters& sensor : parameters.sensors) {
    const std::string key = "sensors." + sensor.name;
    layout.sensors.push_back({sensor.name, settings.text(key + ".type"), settings.text(key + ".slope_order"),
                              sensor.frame.width, sensor.frame.height, rectangles_of(sensor.boxes),
                              rectangles_of(sensor.pupils), sensor.points, !sensor.pixel_order.empty()});
  }
  for (const MirrorParameters& mirror : parameters.mirrors) {
    const ActuatorMap map(settings, "mirrors." + mirror.name);
    auto& drawn = layout.mirrors.emplace_back(
        Layout::Mirror{mirror.name, mirror.min, mirror.max, map.width(), map.height()});
    for (const uint32_t pixel : map.pixels())
      drawn.map_pixels.push_back(pixel == ActuatorMap::kNowhere ? -1 : int64_t{pixel});
  }
  return layout;
}

}  // namespace

Profile profile_of(const Settings& settings, const Parameters& parameters, std::string engine,
                   bool named_in_log) {
  return {.name = settings.text("name"),
          .engine = std::move(engine),
          .rate_hz = settings.has("rate_hz") ? settings.number("rate_hz") : 0,
          .deadline_ns = parameters.deadline_ns,
          .interval_ns = seconds_to_ns(settings.number("telemetry.interval_s")),
          .publishes_stages = settings.flag("telemetry.stages"),
          .named_in_log = named_in_log,
          .sensors = settings.names("sensors"),
          .mirrors = settings.names("mirrors"),
          .offloads = settings.names("offloads"),
          .layout = std::make_shared<const Layout>(layout_of(settings, parameters))};
}

}  // namespace aortc
