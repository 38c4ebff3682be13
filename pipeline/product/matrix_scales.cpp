#include "pipeline/product/matrix_scales.hpp"

#include <algorithm>
#include <cmath>

namespace aortc {
namespace {

// Stored values stay under twice this, and so within float16's 65504.
constexpr float kHalfRange = 0x1p14F;
// Scales and their inverses are normal numbers.
constexpr float kSmallestScale = 0x1p-126F;

float power_of_two_below(float value) {
  return std::ldexp(1.0F, std::ilogb(std::max(value, kSmallestScale)));
}

}  // namespace

// Brings the largest of each row, and then of each column, to the top of float16's range.
MatrixScales::MatrixScales(const Array& matrix, std::span<const uint32_t> wanted_columns, Precision precision)
    : row_scales(matrix.shape[0], 1), column_scales(wanted_columns.size(), 1) {
  if (precision == Precision::float32) return;
  std::vector<float> column_peaks(wanted_columns.size());
  std::vector<float> sizes(wanted_columns.size());
  for (size_t row = 0; row < row_scales.size(); ++row) {
    const float* values = matrix.values.data() + row * matrix.shape[1];
    float peak = 0;
    for (size_t at = 0; at < sizes.size(); ++at) {
      sizes[at] = std::abs(values[wanted_columns[at]]);
      peak = std::max(peak, sizes[at]);
    }
    const float scale = row_scales[row] = power_of_two_below(peak);
    for (size_t at = 0; at < sizes.size(); ++at)
      column_peaks[at] = std::max(column_peaks[at], sizes[at] / scale);
  }
  for (size_t at = 0; at < sizes.size(); ++at)
    column_scales[at] = column_peaks[at] == 0 ? 1 : power_of_two_below(column_peaks[at] / kHalfRange);
}

}  // namespace aortc
