// The made-up instruments that the bench measures: their shapes, settings, frames and matrices.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "formats/message.hpp"

namespace aortc::bench {

// Sensors that are alike and in step, and one mirror. A Shack-Hartmann sensor's boxes tile its square frame,
// and a pyramid's pupils lie in the middles of the frame's quarters.
struct Shape {
  std::string_view name;
  bool pyramid;
  size_t sensors;
  uint32_t side;  // pixels on a frame's side
  uint32_t grid;  // boxes, or pixels of a pupil, on a side
  size_t points;  // how many of those are used; each gives two slopes
  size_t actuators;
  double rate_hz;
  bool correlates = false;  // its boxes with centred_spot(), in place of finding their centres of gravity

  size_t slopes() const { return 2 * points * sensors; }
  uint32_t box() const { return side / grid; }
  // Returns the origin, in x or y, of the pupils in the low (0) or high (1) half of the frame.
  uint32_t pupil_origin(size_t half) const {
    return static_cast<uint32_t>(half) * side / 2 + (side / 2 - grid) / 2;
  }
  MessageHeader frame_header() const { return whole_array_header(DataType::uint16, side, side); }
};

// Throws InputError.
inline constexpr int kSearchPx = 2;
// One box, with a spot of the workload's own size in its middle.
Array centred_spot(const Shape& shape);

std::vector<std::string_view> shape_names();
const Shape& shape_named(std::string_view name);

inline constexpr double kThreshold = 8;
// The number of distinct frames. It is a prime, so that a stale result in one of a few rotating buffers is
// not right by chance.
inline constexpr size_t kInputs = 5;
// With fewer cores than this, the loop is by default neither pinned nor made to spin.
inline constexpr size_t kCoresToSpin = 4;

// Returns the settings that need no large arrays: the geometry, the control law, the limits and the rate.
Settings settings_for(const Shape& shape);

// The arrays of a shape, the same on every run.
struct Workload {
  Workload(const Shape& shape, size_t matrix_count);

  // Adds the points in use, the dark and the first matrix, unless they are given already.
  void add_to(Settings& settings) const;
  std::span<const uint16_t> pixels_of(size_t sensor, uint64_t frame) const noexcept {
    return inputs[sensor * kInputs + frame % kInputs];
  }

  Shape shape;
  Array valid, dark;                          // of every sensor
  std::vector<std::vector<uint16_t>> inputs;  // kInputs for each sensor
  std::vector<Array> matrices;
};

}  // namespace aortc::bench
