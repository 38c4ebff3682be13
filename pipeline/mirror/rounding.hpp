// Sums and comparisons of float32 values whose rounding can never let a command pass a limit.
#pragma once

#include <bit>
#include <cstdint>

namespace aortc {

// The largest float32 that is no greater than the exact value + step, for a positive step.
[[gnu::always_inline]] inline float sum_rounded_down(float value, float step) noexcept {
  const float sum = value + step;
  // Knuth's two-sum gives the exact rounding error, or NaN where the sum is infinite.
  const float step_part = sum - value;
  const float error = (value - (sum - step_part)) + (step - step_part);
  const auto next_below = std::bit_cast<float>(std::bit_cast<uint32_t>(sum) + (sum > 0 ? ~0U : 1U));
  return error < 0 ? next_below : sum;
}

// Exactly. False if either is NaN.
[[gnu::always_inline]] inline bool further_apart(float one, float other, float largest) noexcept {
  const bool above = one > sum_rounded_down(other, largest);
  const bool below = other > sum_rounded_down(one, largest);
  return above || below;
}

}  // namespace aortc
