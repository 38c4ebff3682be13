#include "pipeline/product/row_kernels.hpp"

#include <algorithm>

#include "pipeline/common/cache_lines.hpp"

// Highway includes this file again for each instruction set. Scalable vectors cannot be array elements.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pipeline/product/row_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace aortc::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, kChunkColumns>;
using FloatVector = decltype(hn::Zero(Floats()));
constexpr size_t kLanes = hn::MaxLanes(Floats());
// So many rows at once hide the latency of a multiply-add, and give the memory as many streams to fetch.
constexpr size_t kGroupRows = 8;
// A lane's 128 terms lose at most 128 * 2^-24 of their sizes' sum, which is within the tolerance.
constexpr size_t kRunChunks = 128 * kLanes / kChunkColumns;
// The hardware does not fetch ahead in pieces of rows that are shorter than this, as those of a slice are.
// Elsewhere a prefetch only costs time.
constexpr size_t kShortestStreamBytes = 4096;

HWY_INLINE FloatVector load_values(const float* values) { return hn::LoadU(Floats(), values); }

HWY_INLINE FloatVector load_values(const uint16_t* bits) {
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(Floats(), hn::BitCast(halves, hn::LoadU(hn::Rebind<uint16_t, Floats>(), bits)));
}

// `ahead` is the distance to the next group's rows, in values.
template <bool prefetches, class Value>
HWY_INLINE void extend_runs(const Value* const (&rows)[kGroupRows], const RowSums& sums, IndexRange chunks,
                            ptrdiff_t ahead, FloatVector (&runs)[kGroupRows]) {
  for (size_t chunk = chunks.first; chunk < chunks.end; ++chunk) {
    const size_t start = sums.starts[chunk];
    for (size_t lane = 0; lane < kChunkColumns; lane += kLanes) {
      const FloatVector factors = hn::Load(Floats(), sums.factors + chunk * kChunkColumns + lane);
#pragma GCC unroll 8
      for (size_t at = 0; at < kGroupRows; ++at) {
        if (prefetches && lane == 0) __builtin_prefetch(rows[at] + start + ahead, 0, 2);
        runs[at] = hn::MulAdd(load_values(rows[at] + start + lane), factors, runs[at]);
      }
    }
  }
}

// A group of fewer rows repeats its last, and stores nothing of the repeats.
template <bool prefetches, class Value>
HWY_INLINE void multiply_group(const StoredRows& matrix, const RowSums& sums, size_t top, size_t count,
                               IndexRange chunks, ptrdiff_t ahead) {
  const Floats tag;
  const Value* rows[kGroupRows];
  FloatVector runs[kGroupRows];
#pragma GCC unroll 8
  for (size_t at = 0; at < kGroupRows; ++at) {
    const size_t row = top + std::min(at, count - 1);
    rows[at] = static_cast<const Value*>(matrix.values) + row * matrix.pitch;
    runs[at] =
        chunks.first % kRunChunks == 0 ? hn::Zero(tag) : hn::Load(tag, sums.runs + row * kChunkColumns);
  }
  for (size_t first = chunks.first, end = 0; first < chunks.end; first = end) {
    end = std::min((first / kRunChunks + 1) * kRunChunks, chunks.end);
    extend_runs<prefetches>(rows, sums, {first, end}, ahead, runs);
    const bool is_last = end == sums.chunks;
#pragma GCC unroll 8
    for (size_t at = 0; at < kGroupRows; ++at) {
      const size_t row = top + at;
      if (at < count && !is_last && end % kRunChunks != 0) {
        hn::Store(runs[at], tag, sums.runs + row * kChunkColumns);
      } else if (at < count) {
        const double total =
            (first < kRunChunks ? 0.0 : sums.totals[row]) + hn::GetLane(hn::SumOfLanes(tag, runs[at]));
        sums.totals[row] = total;
        if (is_last) sums.results[row] = static_cast<float>(total * matrix.scales[row]);
      }
      runs[at] = hn::Zero(tag);
    }
  }
}

template <bool prefetches, class Value>
HWY_NOINLINE void multiply_groups(const StoredRows matrix, const RowSums sums, IndexRange rows,
                                  IndexRange chunks, bool backwards) {
  const size_t groups = (rows.end - rows.first + kGroupRows - 1) / kGroupRows;
  const auto ahead = static_cast<ptrdiff_t>(kGroupRows * matrix.pitch) * (backwards ? -1 : 1);
  for (size_t done = 0; done < groups; ++done) {
    const size_t top = rows.first + (backwards ? groups - 1 - done : done) * kGroupRows;
    // The rows after the last group are another core's.
    multiply_group<prefetches, Value>(matrix, sums, top, std::min(kGroupRows, rows.end - top), chunks,
                                      done + 1 < groups ? ahead : 0);
  }
}

template <class Value>
void multiply_typed(const StoredRows& matrix, const RowSums& sums, IndexRange rows, IndexRange chunks,
                    bool backwards) {
  const size_t columns = (chunks.end - chunks.first) * kChunkColumns;
  if (columns * sizeof(Value) < kShortestStreamBytes && columns < matrix.pitch / 2) {
    multiply_groups<true, Value>(matrix, sums, rows, chunks, backwards);
  } else {
    multiply_groups<false, Value>(matrix, sums, rows, chunks, backwards);
  }
}

void multiply_any(const StoredRows& matrix, const RowSums& sums, IndexRange rows, IndexRange chunks,
                  bool backwards) {
  (matrix.is_half ? multiply_typed<uint16_t> : multiply_typed<float>)(matrix, sums, rows, chunks, backwards);
}

}  // namespace aortc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace aortc {

HWY_EXPORT(multiply_any);

void multiply_rows(const StoredRows& matrix, const RowSums& sums, IndexRange rows, IndexRange chunks,
                   bool backwards) noexcept {
  // Other cores have just written the factors.
  prefetch_to_read(
      std::span(sums.factors + chunks.first * kChunkColumns, sums.factors + chunks.end * kChunkColumns));
  HWY_DYNAMIC_DISPATCH(multiply_any)(matrix, sums, rows, chunks, backwards);
}

}  // namespace aortc
#endif
