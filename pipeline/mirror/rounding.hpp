#pragma once

#include <bit>
#include <cstdint>

namespace aortc {

// The largest float32 that is no greater than the exact value + step, for a positive step.
inline float sum_rounded_down(float value, float step) noexcept {
  const float sum = value + step;
  // Knuth's two-sum gives the exact rounding error, or NaN where the sum is infinite.
  const float step_part = sum - value;
  const float error = (value - (sum - step_part)) + (step - step_part);
  const auto next_below = std::bit_cast<float>(std::bit_cast<uint32_t>(sum) + (sum > 0 ? ~0U : 1U));
  return error < 0 ? next_below : sum;
}

}  // namespace aortc
