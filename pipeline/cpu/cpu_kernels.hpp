// The sensors' vector code, compiled for several instruction sets and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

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

const char* instruction_set() noexcept;

}  // namespace aortc
