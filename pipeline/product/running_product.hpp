// A matrix-vector product that is extended as more of the vector becomes known.
#pragma once

#include <span>

#include "pipeline/common/threads.hpp"
#include "pipeline/product/factor_writer.hpp"
#include "pipeline/product/stored_matrix.hpp"

namespace aortc {

class RunningProduct {
 public:
  RunningProduct(size_t rows, ColumnChunks chunks);

  const ColumnChunks& chunks() const noexcept { return chunks_; }
  FactorWriter writer(const StoredMatrix& matrix) noexcept {
    return {&chunks_, matrix.column_scales.data(), factors_.data()};
  }

  void restart() noexcept { chunks_done_ = 0; }
  // Takes in whatever is new among the first `known` columns, whose factors have been written.
  void advance(const StoredMatrix& matrix, size_t known, WorkerPool& pool) noexcept;
  bool is_complete() const noexcept { return chunks_done_ == chunks_.count(); }
  // A value for each row, once it is complete.
  std::span<const float> results() const noexcept { return results_; }

 private:
  ColumnChunks chunks_;
  AlignedValues<float> factors_, runs_, results_;
  AlignedValues<double> totals_;

  // The workers read the members above, so what changes with each frame has a line of its own.
  alignas(kLineBytes) size_t chunks_done_ = 0;
  bool backwards_ = false;
};

}  // namespace aortc
