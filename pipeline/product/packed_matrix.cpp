#include "pipeline/product/packed_matrix.hpp"

#include <Eigen/Core>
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

const float* row_of(const Array& matrix, size_t row) { return matrix.values.data() + row * matrix.shape[1]; }

// Brings the largest of each row, and then of each column, to the top of float16's range.
void find_scales(const Array& matrix, std::span<const uint32_t> wanted, PackedMatrix& packed) {
  std::vector<float> column_peaks(wanted.size());
  std::vector<float> sizes(wanted.size());
  for (size_t row = 0; row < packed.row_scales.size(); ++row) {
    const float* values = row_of(matrix, row);
    float peak = 0;
    for (size_t at = 0; at < wanted.size(); ++at) {
      sizes[at] = std::abs(values[wanted[at]]);
      peak = std::max(peak, sizes[at]);
    }
    const float scale = packed.row_scales[row] = power_of_two_below(peak);
    for (size_t at = 0; at < wanted.size(); ++at)
      column_peaks[at] = std::max(column_peaks[at], sizes[at] / scale);
  }
  for (size_t at = 0; at < wanted.size(); ++at)
    packed.column_scales[at] = column_peaks[at] == 0 ? 1 : power_of_two_below(column_peaks[at] / kHalfRange);
}

template <class Column>
std::vector<Column> transposed_panels(const Array& matrix, std::span<const uint32_t> wanted, size_t panels,
                                      const auto& stored) {
  constexpr size_t kTileColumns = 64;  // a tile stays in the first cache while it is turned
  std::vector<Column> columns(panels * wanted.size());
  for (size_t panel = 0; panel < panels; ++panel) {
    const size_t top = panel * kPanelRows;
    for (size_t left = 0; left < wanted.size(); left += kTileColumns) {
      for (size_t row = top; row < std::min(top + kPanelRows, matrix.shape[0]); ++row) {
        const float* values = row_of(matrix, row);
        for (size_t at = left; at < std::min(left + kTileColumns, wanted.size()); ++at)
          columns[panel * wanted.size() + at].rows[row - top] = stored(values[wanted[at]], row, at);
      }
    }
  }
  return columns;
}

}  // namespace

PackedMatrix::PackedMatrix(const Array& matrix, std::span<const uint32_t> wanted_columns, Precision precision)
    : row_scales(matrix.shape[0], 1), column_scales(wanted_columns.size(), 1) {
  if (precision == Precision::float32) {
    full = transposed_panels<FullColumn>(matrix, wanted_columns, panels(),
                                         [](float value, size_t, size_t) { return value; });
    return;
  }
  find_scales(matrix, wanted_columns, *this);
  half = transposed_panels<HalfColumn>(matrix, wanted_columns, panels(),
                                       [&](float value, size_t row, size_t column) {
                                         return Eigen::numext::bit_cast<uint16_t>(
                                             Eigen::half(value / row_scales[row] / column_scales[column]));
                                       });
}

double PackedMatrix::element(size_t row, size_t column) const noexcept {
  const size_t at = row / kPanelRows * columns() + column;
  const double stored =
      half.empty()
          ? full[at].rows[row % kPanelRows]
          : static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(half[at].rows[row % kPanelRows]));
  return stored * row_scales[row] * column_scales[column];
}

}  // namespace aortc
