// Puts values of the vector where a product's kernel reads them. Each member of the pool does this for the
// slopes that it has just measured, so that the loop thread need not gather them all.
#pragma once

#include "pipeline/common/cache_lines.hpp"
#include "pipeline/product/column_chunks.hpp"

namespace aortc {

// Both methods count the columns in their order of arrival. They do nothing where there is no matrix.
struct FactorWriter {
  const ColumnChunks* chunks = nullptr;
  const float* scales = nullptr;  // one for each column
  float* factors = nullptr;

  // Fetches the lines that write() and its caller will store to, which other cores have read since.
  void prefetch(const float* vector, size_t first, size_t end) const noexcept {
    // An odd step meets both the x and the y of pairs, and this one every line of either.
    constexpr size_t kStep = 7;
    for (size_t at = first; chunks != nullptr && at < end; at += kStep) {
      prefetch_to_write(vector[chunks->columns[at]]);
      prefetch_to_write(factors[chunks->places[at]]);
    }
  }

  // `vector` has a value for each column of the whole matrix.
  void write(const float* vector, size_t first, size_t end) const noexcept {
    for (size_t at = first; chunks != nullptr && at < end; ++at)
      factors[chunks->places[at]] = vector[chunks->columns[at]] * scales[at];
  }
};

}  // namespace aortc
