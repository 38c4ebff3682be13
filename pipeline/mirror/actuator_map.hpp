// Reads a mirror's map, and turns settings that are given as images into a value for each actuator.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/array.hpp"
#include "formats/arrays/cell_map.hpp"
#include "formats/arrays/shapes.hpp"

namespace aortc {

class Settings;

// Members throw InputError.
class ActuatorMap {
 public:
  // `key` is the mirror's section. It need not have a map.
  ActuatorMap(const Settings& settings, const std::string& key);

  static constexpr uint32_t kNowhere = kOutside;
  size_t actuators() const { return pixels_.size(); }
  bool given() const { return width_ > 0; }
  uint32_t width() const { return width_; }
  uint32_t height() const { return height_; }
  // Each actuator's pixel, counted row by row, or kNowhere.
  const std::vector<uint32_t>& pixels() const { return pixels_; }
  // Actuators that are side by side in a row or a column.
  std::vector<std::pair<uint32_t, uint32_t>> neighbours() const;

  // A value for each actuator, from a number, a vector or an image. An image gives `absent` to one that the
  // map lacks.
  std::vector<float> shape(const std::string& key, float absent = 0) const;
  // The same for each of several frames, one after the other.
  std::vector<float> shapes(const std::string& key) const;
  WantedShape wanted_shape() const;  // by shape()
  // Each actuator's value in each of the key's images.
  std::vector<float> gather(std::string_view key, const Array& images, float absent) const;

 private:
  void read_pixels(const std::string& key, const Array& image);

  const Settings& settings_;
  uint32_t width_ = 0, height_ = 0;
  std::vector<uint32_t> pixels_;
};

}  // namespace aortc
