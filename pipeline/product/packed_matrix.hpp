#pragma once

#include <span>
#include <vector>

#include "pipeline/control/control_parameters.hpp"
#include "pipeline/product/panels.hpp"

namespace aortc {

// Some columns of a matrix, as panels. An element is its stored value times the scales of its row and column.
struct PackedMatrix {
  PackedMatrix(const Array& matrix, std::span<const uint32_t> wanted_columns, Precision precision);

  size_t panels() const noexcept { return (row_scales.size() + kPanelRows - 1) / kPanelRows; }
  size_t columns() const noexcept { return column_scales.size(); }
  double element(size_t row, size_t column) const noexcept;

  // Powers of two, so that scaling rounds nothing; all 1 for float32.
  std::vector<float> row_scales, column_scales;
  // One of these is empty.
  std::vector<FullColumn> full;
  std::vector<HalfColumn> half;
};

}  // namespace aortc
