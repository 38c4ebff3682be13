#include "telemetry/layout.hpp"

#include <nlohmann/json.hpp>

namespace aortc {

nlohmann::json Layout::to_json() const {
  nlohmann::json json{
      {"sensors", nlohmann::json::array()}, {"mirrors", nlohmann::json::array()}, {"has_matrix", has_matrix}};
  for (const Sensor& sensor : sensors) {
    json["sensors"].push_back({{"name", sensor.name},
                               {"type", sensor.type},
                               {"slope_order", sensor.slope_order},
                               {"width", sensor.width},
                               {"height", sensor.height},
                               {"boxes", sensor.boxes},
                               {"pupils", sensor.pupils},
                               {"points", sensor.points},
                               {"scrambled", sensor.scrambled}});
  }
  for (const Mirror& mirror : mirrors) {
    nlohmann::json map;
    if (mirror.map_width > 0)
      map = {{"width", mirror.map_width}, {"height", mirror.map_height}, {"pixels", mirror.map_pixels}};
    json["mirrors"].push_back(
        {{"name", mirror.name}, {"min", mirror.min}, {"max", mirror.max}, {"map", map}});
  }
  return json;
}

}  // namespace aortc
