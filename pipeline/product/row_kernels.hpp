// The product's vector code, compiled for several instruction sets and chosen at run time.
#pragma once

#include "pipeline/product/column_chunks.hpp"

namespace aortc {

// The rows of a matrix, as float32 or as the bits of float16.
struct StoredRows {
  const void* values = nullptr;
  size_t pitch = 0;  // in values
  bool is_half = false;
  const float* scales = nullptr;  // one for each row
};

// Where a product's chunks, factors and sums are. Terms are summed in short runs of float32, and the runs in
// float64, so that rounding does not build up.
struct RowSums {
  size_t chunks = 0;
  const uint32_t* starts = nullptr;  // see ColumnChunks
  const float* factors = nullptr;
  float* runs = nullptr;     // kChunkColumns for each row: the lanes of a run that is not yet complete
  double* totals = nullptr;  // for each row, of the complete runs
  float* results = nullptr;  // for each row, written with the last chunk
};

struct IndexRange {
  size_t first, end;
};

// Adds these chunks of these rows, times their factors, to the sums. Chunk 0 starts them afresh. No bit
// depends on how the rows or the chunks are divided among calls, nor on whether the rows go `backwards`.
void multiply_rows(const StoredRows& matrix, const RowSums& sums, IndexRange rows, IndexRange chunks,
                   bool backwards) noexcept;

}  // namespace aortc
