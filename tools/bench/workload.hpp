// The made-up instruments that are measured.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "config/settings.hpp"

namespace aortc::bench {

// A square Shack-Hartmann sensor whose boxes tile the frame, and one mirror.
struct Shape {
  std::string_view name;
  uint32_t grid;  // boxes on a side
  uint32_t box;   // pixels on a box's side
  size_t slopes;
  size_t actuators;
  double rate_hz;

  uint32_t side() const { return grid * box; }
};

// Throws InputError.
const Shape& shape_named(std::string_view name);

inline constexpr double kThreshold = 8;
// A prime, so that a result left in one of a few rotating buffers is not right by chance.
inline constexpr size_t kInputs = 5;

// All that needs no arrays: the geometry's size, the control law, the limits and the rate.
Settings settings_for(const Shape& shape);

// The arrays of a shape, the same on every run.
struct Workload {
  Workload(const Shape& shape, size_t matrix_count);

  // Adds the boxes in use, the dark and the first matrix, unless they are given already.
  void add_to(Settings& settings) const;
  std::span<const std::byte> pixels_of(uint64_t frame) const noexcept {
    return std::as_bytes(std::span(inputs[frame % kInputs]));
  }

  Shape shape;
  Array valid, dark;
  std::vector<std::vector<uint16_t>> inputs;
  std::vector<Array> matrices;
};

}  // namespace aortc::bench
