#include "pipeline/product/panel_kernels.hpp"

#include <algorithm>

// Highway includes this file again for each instruction set. Scalable vectors cannot be array elements.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/product/panel_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aortc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
constexpr size_t kLanes = hn::MaxLanes(Floats());
constexpr size_t kVectors = kPanelRows / kLanes;
// So few terms lose at most 128 * 2^-24 of their sizes' sum, which is within the tolerance.
constexpr size_t kRunColumns = 128;
// A panel is one stream, which the hardware alone does not fetch far enough ahead.
constexpr size_t kPrefetchBytes = 2048;
constexpr size_t kLineBytes = 64;

HWY_INLINE auto load_rows(const float* values) { return hn::Load(Floats(), values); }

HWY_INLINE auto load_rows(const uint16_t* bits) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(Floats(), hn::BitCast(halves, hn::Load(hn::Rebind<uint16_t, Floats>(), bits)));
}

template <class Column>
HWY_INLINE void extend_run(const Column* panel, const float* factors, size_t first, size_t end, float* run) {
  const Floats tag;
  decltype(hn::Zero(tag)) sums[kVectors];
  for (size_t at = 0; at < kVectors; ++at) sums[at] = hn::Load(tag, run + at * kLanes);
  for (size_t column = first; column < end; ++column) {
    for (size_t line = 0; line < sizeof(Column); line += kLineBytes)
      __builtin_prefetch(reinterpret_cast<const char*>(panel + column) + kPrefetchBytes + line);
    const auto factor = hn::Set(tag, factors[column]);
    for (size_t at = 0; at < kVectors; ++at)
      sums[at] = hn::MulAdd(load_rows(panel[column].rows + at * kLanes), factor, sums[at]);
  }
  for (size_t at = 0; at < kVectors; ++at) hn::Store(sums[at], tag, run + at * kLanes);
}

HWY_INLINE void end_run(PanelSums& sums) {
#pragma omp simd
  for (size_t row = 0; row < kPanelRows; ++row) {
    const float term = sums.run.rows[row] - sums.excess.rows[row];
    const float total = sums.total.rows[row] + term;
    sums.excess.rows[row] = (total - sums.total.rows[row]) - term;
    sums.total.rows[row] = total;
    sums.run.rows[row] = 0;
  }
}

template <class Column>
HWY_INLINE void multiply_range(const Column* panel, const float* factors, ColumnRange range,
                               PanelSums& sums) {
  if (range.first == 0) sums = {};
  for (size_t first = range.first, end = 0; first < range.end; first = end) {
    end = std::min((first / kRunColumns + 1) * kRunColumns, range.end);
    extend_run(panel, factors, first, end, sums.run.rows);
    if (end % kRunColumns == 0 || end == range.columns) end_run(sums);
  }
}

void multiply_full(const FullColumn* panel, const float* factors, ColumnRange range, PanelSums& sums) {
  multiply_range(panel, factors, range, sums);
}

void multiply_half(const HalfColumn* panel, const float* factors, ColumnRange range, PanelSums& sums) {
  multiply_range(panel, factors, range, sums);
}

}  // namespace aortc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aortc {

HWY_EXPORT(multiply_full);
HWY_EXPORT(multiply_half);

void multiply_panel(const FullColumn* panel, const float* factors, ColumnRange range,
                    PanelSums& sums) noexcept {
  HWY_DYNAMIC_DISPATCH(multiply_full)(panel, factors, range, sums);
}

void multiply_panel(const HalfColumn* panel, const float* factors, ColumnRange range,
                    PanelSums& sums) noexcept {
  HWY_DYNAMIC_DISPATCH(multiply_half)(panel, factors, range, sums);
}

}  // namespace aortc
#endif
