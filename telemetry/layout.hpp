// What a display needs to draw the arrays: the topic `layout` of docs/messages.md.
#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace aortc {

struct Layout {
  using Rectangle = std::array<uint16_t, 4>;  // x0, y0, width, height

  struct Sensor {
    std::string name, type, slope_order;
    uint32_t width, height;
    std::vector<Rectangle> boxes, pupils;
    std::vector<uint32_t> points;
    bool scrambled;
  };
  struct Mirror {
    std::string name;
    std::vector<float> min, max;
    uint32_t map_width = 0, map_height = 0;
    std::vector<int64_t> map_pixels;  // -1 for an actuator that the map lacks
  };

  nlohmann::json to_json() const;

  std::vector<Sensor> sensors;
  std::vector<Mirror> mirrors;
  bool has_matrix = false;
};

}  // namespace aortc
