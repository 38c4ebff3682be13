#include "pipeline/product/stored_matrix.hpp"

#include <memory>

namespace aortc {
namespace {

// Rows are an odd number of lines long, so that those which are read together fall in different cache sets.
template <class Value>
size_t packed_pitch(const ColumnChunks& chunks) {
  constexpr size_t kLineValues = kLineBytes / sizeof(Value);
  return ((chunks.count() * kChunkColumns + kLineValues - 1) / kLineValues | 1) * kLineValues;
}

template <class Value>
AlignedValues<Value> packed_rows(const Array& matrix, const ColumnChunks& chunks, const auto& stored) {
  const size_t pitch = packed_pitch<Value>(chunks);
  AlignedValues<Value> copy(chunks.columns.empty() ? 0 : matrix.shape[0] * pitch);
  for (size_t row = 0; row < matrix.shape[0]; ++row) {
    const float* values = matrix.values.data() + row * matrix.shape[1];
    for (size_t at = 0; at < chunks.columns.size(); ++at)
      copy[row * pitch + at] = stored(values[chunks.columns[at]], row, at);
  }
  return copy;
}

// Huge pages save the page walks of reading eight rows at a time, which cost about a tenth of a frame. Linux
// can do this from 6.1 on, and the small pages stay if it fails.
void move_to_huge_pages(std::span<const float> values) {
  constexpr int kCollapse = 25;  // MADV_COLLAPSE, which older headers lack
  constexpr size_t kPageBytes = AlignedAllocator<float>::kHugePageBytes;
  void* start = const_cast<float*>(values.data());
  size_t bytes = values.size_bytes();
  if (std::align(kPageBytes, kPageBytes, start, bytes) != nullptr)
    madvise(start, bytes / kPageBytes * kPageBytes, kCollapse);
}

}  // namespace

StoredMatrix::StoredMatrix(const Array& matrix, const ColumnChunks& chunks, Precision precision)
    : MatrixScales(matrix, chunks.columns, precision) {
  if (!chunks.is_packed) {
    move_to_huge_pages(matrix.values);
    rows_ = {matrix.values.data(), matrix.shape[1], false, row_scales.data()};
  } else if (precision == Precision::float32) {
    full_ = packed_rows<float>(matrix, chunks, [](float value, size_t, size_t) { return value; });
    rows_ = {full_.data(), packed_pitch<float>(chunks), false, row_scales.data()};
  } else {
    half_ = packed_rows<uint16_t>(matrix, chunks, [&](float value, size_t row, size_t column) {
      return half_bits(value, row, column);
    });
    rows_ = {half_.data(), packed_pitch<uint16_t>(chunks), true, row_scales.data()};
  }
}

}  // namespace aortc
