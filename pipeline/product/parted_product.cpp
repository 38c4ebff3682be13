#include "pipeline/product/parted_product.hpp"

#include <utility>

namespace aortc {

PartedProduct::PartedProduct(const Array& matrix, std::vector<Part> parts, size_t most_packed_bytes,
                             WorkerPool& pool)
    : pool_(pool) {
  const bool is_large = matrix.values.size_bytes() > most_packed_bytes && matrix.shape[1] >= kChunkColumns;
  for (Part& part : parts) {
    if (matrix.values.empty()) part.columns.clear();
    const size_t rows = part.columns.empty() ? 0 : matrix.shape[0];
    sums_.emplace_back(rows, is_large && part.precision == Precision::float32
                                 ? ColumnChunks::in_place(std::move(part.columns), matrix.shape[1])
                                 : ColumnChunks::packed(std::move(part.columns)));
    precisions_.push_back(part.precision);
  }
  active_ = stored(matrix);
}

std::shared_ptr<const PartedProduct::Stored> PartedProduct::stored(const Array& matrix) const {
  auto result = std::make_shared<Stored>(Stored{.source = matrix});
  for (size_t at = 0; at < sums_.size() && !matrix.values.empty(); ++at)
    result->parts.emplace_back(matrix, sums_[at].chunks(), precisions_[at]);
  return result;
}

void PartedProduct::retire() noexcept {
  staged_ = false;
  spare_.reset();
}

void PartedProduct::stage(const Array& matrix) {
  retire();
  spare_ = matrix.values.data() == active_->source.values.data() ? active_ : stored(matrix);
  staged_ = true;
}

void PartedProduct::adopt() noexcept {
  if (std::exchange(staged_, false)) active_.swap(spare_);
  for (RunningProduct& sum : sums_) sum.restart();
}

FactorWriter PartedProduct::writer(size_t part) noexcept {
  return is_empty(part) ? FactorWriter() : sums_[part].writer(active_->parts[part]);
}

void PartedProduct::advance(size_t part, size_t known) noexcept {
  if (!is_empty(part)) sums_[part].advance(active_->parts[part], known, pool_);
}

void PartedProduct::complete(size_t part, std::span<const float> vector) noexcept {
  if (sums_[part].is_complete()) return;
  const size_t columns = sums_[part].chunks().columns.size();
  writer(part).write(vector.data(), 0, columns);
  advance(part, columns);
}

std::span<const float> PartedProduct::take(size_t part) noexcept {
  restart(part);
  prefetch_to_read(sums_[part].results());
  return sums_[part].results();
}

}  // namespace aortc
