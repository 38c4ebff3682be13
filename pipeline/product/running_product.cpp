#include "pipeline/product/running_product.hpp"

#include <algorithm>

#include "pipeline/product/panel_kernels.hpp"

namespace aortc {

RunningProduct::RunningProduct(size_t rows, std::vector<uint32_t> columns)
    : columns_(std::move(columns)), factors_(columns_.size()), sums_((rows + kPanelRows - 1) / kPanelRows) {}

void RunningProduct::advance(const PackedMatrix& matrix, std::span<const float> vector, size_t known,
                             WorkerPool& pool) noexcept {
  if (known <= done_) return;
  for (size_t at = done_; at < known; ++at) factors_[at] = vector[columns_[at]] * matrix.column_scales[at];
  const ColumnRange range{done_, known, columns_.size()};
  pool.run(sums_.size(), [&](size_t first, size_t end) {
    for (size_t panel = first; panel < end; ++panel) {
      if (matrix.half.empty()) {
        multiply_panel(&matrix.full[panel * range.columns], factors_.data(), range, sums_[panel]);
      } else {
        multiply_panel(&matrix.half[panel * range.columns], factors_.data(), range, sums_[panel]);
      }
    }
  });
  done_ = known;
}

void RunningProduct::add_to(const PackedMatrix& matrix, std::span<const float> vector, WorkerPool& pool,
                            std::span<float> products) noexcept {
  advance(matrix, vector, columns_.size(), pool);
  for (size_t top = 0; top < products.size(); top += kPanelRows) {
    const float* result = sums_[top / kPanelRows].total.rows;
    for (size_t row = top; row < std::min(top + kPanelRows, products.size()); ++row)
      products[row] += result[row - top] * matrix.row_scales[row];
  }
}

}  // namespace aortc
