// The CPU engine's vector code, compiled for several instruction sets and chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "pipeline/parameters.hpp"

namespace aortc {

// Rows are multiplied in blocks of this many, which share their loads of the slopes.
inline constexpr size_t kRowsPerBlock = 6;

// Writes the slopes of the listed boxes from a padded frame, and returns how many are lit.
uint32_t centroid_boxes(const SensorParameters& sensor, const std::byte* frame,
                        std::span<const uint32_t> boxes, const float* reference, float* slopes) noexcept;

// The product and the command stage, for the row blocks [first_block, end_block).
void correct_rows(const Parameters& parameters, size_t first_block, size_t end_block, const float* slopes,
                  const float* carry, float* correction) noexcept;

const char* instruction_set() noexcept;

}  // namespace aortc
