#include "pipeline/product/running_product.hpp"

namespace aortc {

RunningProduct::RunningProduct(size_t rows, ColumnChunks chunks)
    : chunks_(std::move(chunks)),
      factors_(chunks_.count() * kChunkColumns),
      runs_(chunks_.count() > 0 ? rows * kChunkColumns : 0),
      results_(rows),
      totals_(rows) {}

void RunningProduct::advance(const StoredMatrix& matrix, size_t known, WorkerPool& pool) noexcept {
  const IndexRange range{chunks_done_, chunks_.complete(known)};
  if (range.end <= range.first) return;
  // Each frame begins with the rows that the last one ended with, since those are still in the cache.
  if (range.first == 0) backwards_ = !backwards_;
  pool.run(results_.size(), [this, &matrix, range, backwards = backwards_](size_t first, size_t end) {
    const RowSums sums{chunks_.count(), chunks_.starts.data(), factors_.data(),
                       runs_.data(),    totals_.data(),        results_.data()};
    multiply_rows(matrix.rows(), sums, {first, end}, range, backwards);
  });
  chunks_done_ = range.end;
}

}  // namespace aortc
