#include "pipeline/product/parted_product.hpp"

#include <utility>

namespace aortc {

PartedProduct::PartedProduct(const Array& matrix, std::vector<Part> parts, std::span<const float> vector,
                             WorkerPool& pool)
    : vector_(vector), pool_(pool) {
  const bool absent = matrix.values.empty();
  for (Part& part : parts) {
    if (absent) part.columns.clear();
    sums_.emplace_back(absent ? 0 : matrix.shape[0], std::move(part.columns));
    precisions_.push_back(part.precision);
  }
  active_ = packed(matrix);
}

std::shared_ptr<const PartedProduct::Packed> PartedProduct::packed(const Array& matrix) const {
  auto result = std::make_shared<Packed>(Packed{.source = matrix});
  for (size_t at = 0; at < sums_.size() && !matrix.values.empty(); ++at)
    result->parts.emplace_back(matrix, sums_[at].columns(), precisions_[at]);
  return result;
}

void PartedProduct::retire() noexcept {
  staged_ = false;
  spare_.reset();
}

void PartedProduct::stage(const Array& matrix) {
  retire();
  spare_ = matrix.values.data() == active_->source.values.data() ? active_ : packed(matrix);
  staged_ = true;
}

void PartedProduct::adopt() noexcept {
  if (std::exchange(staged_, false)) active_.swap(spare_);
  for (RunningProduct& sum : sums_) sum.restart();
}

void PartedProduct::advance(size_t part, size_t known) noexcept {
  if (!sums_[part].columns().empty()) sums_[part].advance(active_->parts[part], vector_, known, pool_);
}

void PartedProduct::add_to(size_t part, std::span<float> products) noexcept {
  if (!sums_[part].columns().empty()) sums_[part].add_to(active_->parts[part], vector_, pool_, products);
  restart(part);
}

}  // namespace aortc
