#pragma once

#include <cstdint>

namespace aortc::qualify {

inline constexpr double kConfidence = 0.95;

// The rate above which so few misses would be seen less often than 1 - kConfidence, were frames independent:
// Clopper and Pearson's one-sided bound.
double excluded_miss_rate(uint64_t misses, uint64_t frames);

}  // namespace aortc::qualify
