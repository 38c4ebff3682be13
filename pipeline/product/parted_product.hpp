// The CPU engine's matrix-vector product, with a separate sum for each sensor and for the feedback.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/product/running_product.hpp"

namespace aortc {

// The matrix's columns come in parts. Each is summed separately, so that the result does not depend on which
// came first.
class PartedProduct {
 public:
  struct Part {
    std::vector<uint32_t> columns;  // in the order in which their values come
    Precision precision = Precision::float32;
  };

  // The float32 parts of a matrix of over `most_packed_bytes` are read in place. With a matrix that has no
  // values, or a part that has no columns, nothing is computed and the results are empty.
  PartedProduct(const Array& matrix, std::vector<Part> parts, size_t most_packed_bytes, WorkerPool& pool);

  bool is_packed(size_t part) const noexcept { return sums_[part].chunks().is_packed; }

  // These three follow the rules of the Engine methods with the same names.
  void stage(const Array& matrix);
  void adopt() noexcept;
  void retire() noexcept;

  void restart(size_t part) noexcept { sums_[part].restart(); }
  // It is valid until adopt().
  FactorWriter writer(size_t part) noexcept;
  // The factors of so many of this part's columns have been written, and stay until it restarts.
  void advance(size_t part, size_t known) noexcept;
  // Writes all the part's factors and multiplies them, unless it is complete already.
  void complete(size_t part, std::span<const float> vector) noexcept;
  // Gives a complete part's product, and restarts it.
  std::span<const float> take(size_t part) noexcept;

 private:
  struct Stored {
    Array source;
    std::vector<StoredMatrix> parts;
  };

  std::shared_ptr<const Stored> stored(const Array& matrix) const;
  bool is_empty(size_t part) const noexcept { return sums_[part].chunks().columns.empty(); }

  WorkerPool& pool_;
  std::vector<RunningProduct> sums_;
  std::vector<Precision> precisions_;
  std::shared_ptr<const Stored> active_, spare_;  // the loop thread only swaps them, and so frees nothing
  bool staged_ = false;
};

}  // namespace aortc
