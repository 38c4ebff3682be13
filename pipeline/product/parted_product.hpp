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

  // With a matrix that has no values, or a part that has no columns, nothing is computed.
  PartedProduct(const Array& matrix, std::vector<Part> parts, std::span<const float> vector,
                WorkerPool& pool);

  // These three follow the rules of the Engine methods with the same names.
  void stage(const Array& matrix);
  void adopt() noexcept;
  void retire() noexcept;

  void restart(size_t part) noexcept { sums_[part].restart(); }
  // The values of so many of this part's columns are in the vector, and stay until it restarts.
  void advance(size_t part, size_t known) noexcept;
  // Adds the whole part's product to `products`, and restarts it.
  void add_to(size_t part, std::span<float> products) noexcept;

 private:
  struct Packed {
    Array source;
    std::vector<PackedMatrix> parts;
  };

  std::shared_ptr<const Packed> packed(const Array& matrix) const;

  const std::span<const float> vector_;
  WorkerPool& pool_;
  std::vector<RunningProduct> sums_;
  std::vector<Precision> precisions_;
  std::shared_ptr<const Packed> active_, spare_;  // the loop thread only swaps them, and so frees nothing
  bool staged_ = false;
};

}  // namespace aortc
