// One sensor's settings, compiled into the tables from which the engines compute its slopes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "formats/message.hpp"
#include "pipeline/common/arithmetic.hpp"

namespace aortc {

class Settings;

// Pixel tables and frame buffers end in this many spare values, so that engines can read whole vectors.
inline constexpr size_t kSparePixels = 16;

struct FrameFormat {
  uint32_t width = 0;
  uint32_t height = 0;
  DataType dtype = DataType::uint16;

  size_t pixels() const { return size_t{width} * height; }
  size_t row_bytes() const { return width * value_bytes(dtype); }
  size_t bytes() const { return height * row_bytes(); }
  size_t padded_bytes() const { return (pixels() + kSparePixels) * value_bytes(dtype); }
  bool operator==(const FrameFormat&) const = default;
};

// See docs/sensors.md. Tables and positions refer to the image, whatever order the camera sends it in.
struct SensorParameters {
  std::string name;

  // The shape, a change of which takes a new engine.
  SensorType type = SensorType::shack_hartmann;
  FrameFormat frame;
  std::vector<uint32_t> pixel_order;  // each pixel's place in the camera's frame; empty where that is its own
  SlopeLayout layout{};
  std::vector<Box> boxes;  // of a Shack-Hartmann sensor
  CentroidMethod method = CentroidMethod::cog;
  std::vector<uint32_t> image_starts;  // of each box in `box_images`, for the methods that have those
  std::vector<Box> pupils;             // of a pyramid: A, B, C and D
  bool per_pixel = false;              // whether each of a pyramid's points is divided by its own light
  // The valid pixels of any type but Shack-Hartmann, as y * frame.width + x; a pyramid's from a pupil's
  // corner.
  std::vector<uint32_t> points;

  // The values, which an engine can adopt between frames.
  std::vector<float> dark, flat;  // padded; the flat is 0 at bad pixels
  SensorRule rule{};
  std::vector<BoxRule> box_rules;
  std::vector<float> box_images;  // padded; laid out as BoxInput::image says
  std::vector<float> reference;   // one for each slope

  size_t slopes() const { return reference.size(); }
  // The number of fluxes that it reports. Each is compared with min_flux by itself.
  size_t fluxes() const {
    if (type == SensorType::shack_hartmann) return boxes.size();
    return per_pixel ? points.size() : 1;
  }
  // Whether all its slopes are divided by one flux, which only the whole frame gives.
  bool shares_light() const { return aortc::shares_light(type, per_pixel); }
  bool same_shape(const SensorParameters& other) const;
};

// `first_slope` is its place in the joined vector. Throws InputError.
SensorParameters compile_sensor(const Settings& settings, const std::string& name, size_t first_slope);

}  // namespace aortc
