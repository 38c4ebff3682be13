// Scales the rows and columns of a matrix so that its values fit float16. The CPU and the GPU share it.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "pipeline/control/control_parameters.hpp"

namespace aortc {

// The scales of some columns of a matrix. An element is its stored value times the scales of its row and
// column.
struct MatrixScales {
  MatrixScales(const Array& matrix, std::span<const uint32_t> wanted_columns, Precision precision);

  // The float16 that is stored for a value. `column` counts the wanted ones.
  uint16_t half_bits(float value, size_t row, size_t column) const noexcept {
    return Eigen::numext::bit_cast<uint16_t>(Eigen::half(value / row_scales[row] / column_scales[column]));
  }

  // Powers of two, so that scaling rounds nothing; all 1 for float32.
  std::vector<float> row_scales, column_scales;
};

}  // namespace aortc
