#include "pipeline/mirror/vector_passes.hpp"

#include <algorithm>

#include "pipeline/common/arithmetic.hpp"
#include "pipeline/mirror/rounding.hpp"

// Highway includes this file again for each instruction set, as it does pipeline/cpu/cpu_kernels.cpp.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/mirror/vector_passes.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aortc::HWY_NAMESPACE {

bool none_infinite(const float* values, size_t count) {
  unsigned bad = 0;
  for (size_t at = 0; at < count; ++at) bad |= is_finite(values[at]) ? 0U : 1U;
  return bad == 0;
}

void bound_sum(const BoundedSum& sum, float* __restrict result, size_t count) {
  const auto [base, added, correction, lower, upper] = sum;
  for (size_t at = 0; at < count; ++at)
    result[at] = clamped(base[at] + added[at] + correction[at], lower[at], upper[at]);
}

void follow_leaders(const float* leaders, float largest, const float* last, float* __restrict values,
                    size_t count) {
  for (size_t at = 0; at < count; ++at) {
    const float highest = std::max(sum_rounded_down(leaders[at], largest), last[at]);
    const float lowest = std::min(-sum_rounded_down(-leaders[at], largest), last[at]);
    values[at] = std::max(std::min(values[at], highest), lowest);
  }
}

bool any_apart(const float* others, float largest, const float* values, size_t count) {
  unsigned apart = 0;
  for (size_t at = 0; at < count; ++at) apart |= further_apart(values[at], others[at], largest) ? 1U : 0U;
  return apart != 0;
}

}  // namespace aortc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aortc {

HWY_EXPORT(none_infinite);
HWY_EXPORT(bound_sum);
HWY_EXPORT(follow_leaders);
HWY_EXPORT(any_apart);

bool all_finite(std::span<const float> values) noexcept {
  return HWY_DYNAMIC_DISPATCH(none_infinite)(values.data(), values.size());
}

void write_bounded_sum(const BoundedSum& sum, std::span<float> result) noexcept {
  HWY_DYNAMIC_DISPATCH(bound_sum)(sum, result.data(), result.size());
}

void give_way(const float* leaders, float largest, const float* last, std::span<float> values) noexcept {
  HWY_DYNAMIC_DISPATCH(follow_leaders)(leaders, largest, last, values.data(), values.size());
}

bool any_further_apart(const float* others, float largest, std::span<const float> values) noexcept {
  return HWY_DYNAMIC_DISPATCH(any_apart)(others, largest, values.data(), values.size());
}

}  // namespace aortc
#endif
