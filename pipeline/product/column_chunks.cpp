#include "pipeline/product/column_chunks.hpp"

#include <algorithm>
#include <numeric>

namespace aortc {

ColumnChunks ColumnChunks::packed(std::vector<uint32_t> columns) {
  ColumnChunks chunks{.columns = std::move(columns)};
  const size_t width = chunks.columns.size();
  chunks.places.resize(width);
  std::iota(chunks.places.begin(), chunks.places.end(), 0U);
  for (size_t start = 0; start < width; start += kChunkColumns) {
    chunks.starts.push_back(start);
    chunks.needed.push_back(std::min(start + kChunkColumns, width));
  }
  return chunks;
}

ColumnChunks ColumnChunks::in_place(std::vector<uint32_t> columns, size_t matrix_columns) {
  ColumnChunks chunks{.is_packed = false, .columns = std::move(columns)};
  // A chunk is complete when the last of its columns comes.
  std::vector<size_t> missing(matrix_columns / kChunkColumns + 1), rank(missing.size());
  for (const uint32_t column : chunks.columns) ++missing[column / kChunkColumns];
  for (size_t at = 0; at < chunks.columns.size(); ++at) {
    const size_t chunk = chunks.columns[at] / kChunkColumns;
    if (--missing[chunk] > 0) continue;
    rank[chunk] = chunks.count();
    // The last chunk of a row overlaps the one before, so that nothing beyond the row is read.
    chunks.starts.push_back(std::min(chunk * kChunkColumns, matrix_columns - kChunkColumns));
    chunks.needed.push_back(at + 1);
  }
  for (const uint32_t column : chunks.columns) {
    const size_t chunk = rank[column / kChunkColumns];
    chunks.places.push_back(chunk * kChunkColumns + column - chunks.starts[chunk]);
  }
  return chunks;
}

size_t ColumnChunks::complete(size_t known) const noexcept {
  return static_cast<size_t>(std::ranges::upper_bound(needed, known) - needed.begin());
}

}  // namespace aortc
