// The loops over a command that add to the latency, compiled for several instruction sets.
#pragma once

#include <span>

namespace aortc {

// The comparisons are ordered so that a NaN becomes the lower bound.
[[gnu::always_inline]] inline float clamped(float value, float lower, float upper) {
  const float raised = value > lower ? value : lower;
  return raised < upper ? raised : upper;
}

bool all_finite(std::span<const float> values) noexcept;

struct BoundedSum {
  const float *base, *added, *correction, *lower, *upper;
};

// clamped(base + added + correction, lower, upper)
void write_bounded_sum(const BoundedSum& sum, std::span<float> result) noexcept;

// Brings each value within `largest` of its leader, as far as going back to `last` can. These two pass over
// NaN.
void give_way(const float* leaders, float largest, const float* last, std::span<float> values) noexcept;
bool any_further_apart(const float* others, float largest, std::span<const float> values) noexcept;

}  // namespace aortc
