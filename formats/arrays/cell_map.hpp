// The one rule for masks and maps, which say what cells of an image are in use and in what order: see
// docs/configuration.md.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/array.hpp"

namespace aortc {

inline constexpr uint32_t kOutside = ~0U;

// These throw InputError with no origin, which the caller adds.

// For each cell, which of the `actuators` it belongs to, counted from 0, or kOutside. An actuator may have
// several cells, or none.
std::vector<uint32_t> actuator_of_each_cell(const Array& map, size_t actuators);

// What to make of positive values that are neither a mask nor a numbering.
enum class Weights { refuse, use_as_mask };

// The cells in use, counted row by row, in the order of their numbers.
std::vector<uint32_t> cells_in_use(const Array& mask, Weights weights);

}  // namespace aortc
