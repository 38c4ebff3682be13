// Sums over the pixels of a box on the CPU, in strips of columns that the compiler can vectorise.
#pragma once

#include "pipeline/common/arithmetic.hpp"

namespace aortc {

// A box is summed in strips of this many columns. A strip may reach past the box; those columns are dropped.
inline constexpr int kStripColumns = 8;

// The host's Walker: see spot_arithmetic.hpp. Its column loops are left to the compiler's vectoriser.
struct StripWalker {
  int width, height;

  template <class Term>
  AORTC_STAGE BoxSums moments(Term term) const {
    BoxSums sums{};
    for (int strip = 0; strip < width; strip += kStripColumns) {
      float flux[kStripColumns] = {};
      float y_moment[kStripColumns] = {};
      for (int y = 0; y < height; ++y) {
        const float lever = from_middle(y, height);
#pragma omp simd simdlen(kStripColumns)
        for (int x = 0; x < kStripColumns; ++x) {
          const float weight = term(strip + x, y);
          flux[x] += weight;
          y_moment[x] += weight * lever;
        }
      }
      for (int x = 0; x < kStripColumns && strip + x < width; ++x) {
        sums.flux += flux[x];
        sums.x_moment += flux[x] * from_middle(strip + x, width);
        sums.y_moment += y_moment[x];
      }
    }
    return sums;
  }

  template <class Term>
  AORTC_STAGE float sum(Term term) const {
    return fold(term, [](float one, float another) { return one + another; });
  }

  template <class Term>
  AORTC_STAGE float peak(Term term) const {
    return fold(term, [](float one, float another) { return one > another ? one : another; });
  }

  template <class Term, class Join>
  AORTC_STAGE float fold(Term term, Join join) const {
    float total = 0;
    for (int strip = 0; strip < width; strip += kStripColumns) {
      float columns[kStripColumns] = {};
      for (int y = 0; y < height; ++y) {
#pragma omp simd simdlen(kStripColumns)
        for (int x = 0; x < kStripColumns; ++x) columns[x] = join(columns[x], term(strip + x, y));
      }
      for (int x = 0; x < kStripColumns && strip + x < width; ++x) total = join(total, columns[x]);
    }
    return total;
  }
};

}  // namespace aortc
