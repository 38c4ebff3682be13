// The CPU engine's vector code, compiled for several instruction sets and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "pipeline/sensor_parameters.hpp"

namespace aortc {

// Rows are multiplied in blocks of this many, which share their loads of the slopes.
inline constexpr size_t kRowsPerBlock = 6;

// The usual case in one pass: centres of gravity over fixed thresholds, straight from a padded frame that
// is in order. Writes the slopes and flux of the listed boxes, and returns how many are lit.
uint32_t centroid_boxes(const SensorParameters& sensor, const std::byte* frame,
                        std::span<const uint32_t> boxes, const SlopeTarget& target) noexcept;

// Writes pixels [first, end) of the image.
void calibrate_pixels(const SensorParameters& sensor, const std::byte* frame, size_t first, size_t end,
                      float* pixels) noexcept;
// As centroid_boxes, by any method, from a padded image of calibrated pixels.
uint32_t locate_spots(const SensorParameters& sensor, const float* pixels, std::span<const uint32_t> boxes,
                      const SlopeTarget& target) noexcept;

// products = matrix @ vector, for the row blocks [first_block, end_block).
void multiply_rows(const float* matrix, std::span<const float> vector, size_t first_block, size_t end_block,
                   std::span<float> products) noexcept;

const char* instruction_set() noexcept;

}  // namespace aortc
