// A matrix-vector product that is extended as more of the vector becomes known.
#pragma once

#include <span>
#include <vector>

#include "pipeline/common/threads.hpp"
#include "pipeline/product/packed_matrix.hpp"

namespace aortc {

class RunningProduct {
 public:
  // `columns` are in the order in which their values come.
  RunningProduct(size_t rows, std::vector<uint32_t> columns);

  std::span<const uint32_t> columns() const noexcept { return columns_; }

  void restart() noexcept { done_ = 0; }
  // Takes in whatever is new among the first `known` columns. `vector` has a value for each of the whole
  // matrix's.
  void advance(const PackedMatrix& matrix, std::span<const float> vector, size_t known,
               WorkerPool& pool) noexcept;
  // Takes in the rest, and adds the product to `products`.
  void add_to(const PackedMatrix& matrix, std::span<const float> vector, WorkerPool& pool,
              std::span<float> products) noexcept;

 private:
  std::vector<uint32_t> columns_;
  std::vector<float> factors_;
  std::vector<PanelSums> sums_;
  size_t done_ = 0;
};

}  // namespace aortc
