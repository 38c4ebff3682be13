// The CPU engine's own copy of a matrix, in the layout and precision that its kernels read.
#pragma once

#include <span>
#include <vector>

#include "pipeline/product/matrix_scales.hpp"
#include "pipeline/product/panels.hpp"

namespace aortc {

// Some columns of a matrix, as panels.
struct PackedMatrix : MatrixScales {
  PackedMatrix(const Array& matrix, std::span<const uint32_t> wanted_columns, Precision precision);

  size_t panels() const noexcept { return (row_scales.size() + kPanelRows - 1) / kPanelRows; }
  size_t columns() const noexcept { return column_scales.size(); }
  double element(size_t row, size_t column) const noexcept;

  // One of these is empty.
  std::vector<FullColumn> full;
  std::vector<HalfColumn> half;
};

}  // namespace aortc
