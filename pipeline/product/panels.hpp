// How the CPU engine lays a matrix out: in panels of rows, each of which holds column after column. A sum can
// then stop at any column and go on later, and still add the same terms in the same order.
#pragma once

#include <cstddef>
#include <cstdint>

namespace aortc {

inline constexpr size_t kPanelRows = 64;

template <class Value>
struct alignas(64) PanelColumn {
  Value rows[kPanelRows];
};

using FullColumn = PanelColumn<float>;
using HalfColumn = PanelColumn<uint16_t>;  // the bits of float16 values

// Terms are summed in short runs, and the runs with Kahan's compensation, so that rounding does not build up.
struct PanelSums {
  FullColumn run, total, excess;
};

// Some of the columns of one panel.
struct ColumnRange {
  size_t first, end, columns;
};

}  // namespace aortc
