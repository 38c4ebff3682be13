// The upper confidence limit on the rate of deadline misses.
#pragma once

#include <cstdint>

namespace aortc::qualify {

inline constexpr double kConfidence = 0.95;

// Returns the one-sided Clopper-Pearson bound, which assumes independent frames. At any higher miss rate, the
// chance of seeing so few misses is below 1 - kConfidence.
double excluded_miss_rate(uint64_t misses, uint64_t frames);

}  // namespace aortc::qualify
