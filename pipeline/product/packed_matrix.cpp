#include "pipeline/product/packed_matrix.hpp"

#include <algorithm>

namespace aortc {
namespace {

const float* row_of(const Array& matrix, size_t row) { return matrix.values.data() + row * matrix.shape[1]; }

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
    : MatrixScales(matrix, wanted_columns, precision) {
  if (precision == Precision::float32) {
    full = transposed_panels<FullColumn>(matrix, wanted_columns, panels(),
                                         [](float value, size_t, size_t) { return value; });
  } else {
    half = transposed_panels<HalfColumn>(
        matrix, wanted_columns, panels(),
        [&](float value, size_t row, size_t column) { return half_bits(value, row, column); });
  }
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
