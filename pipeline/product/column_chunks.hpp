// Divides some columns of a matrix into chunks, and orders those as the readout completes them. A sum can
// then stop after any chunk and go on later, and still add the same terms in the same order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace aortc {

// A chunk is this many columns that lie side by side in memory: a cache line of float32.
inline constexpr size_t kChunkColumns = 16;

// Each chunk has kChunkColumns factors. Those that belong to none of the columns stay 0.
struct ColumnChunks {
  // For a copy of the matrix that has only these columns, in this order.
  static ColumnChunks packed(std::vector<uint32_t> columns);
  // For the matrix itself, which must be at least a chunk wide.
  static ColumnChunks in_place(std::vector<uint32_t> columns, size_t matrix_columns);

  size_t count() const noexcept { return starts.size(); }
  // How many chunks are complete once the first `known` of the columns are.
  size_t complete(size_t known) const noexcept;

  bool is_packed = true;
  std::vector<uint32_t> columns;  // of the matrix, in the order in which their values come
  std::vector<uint32_t> places;   // for each of those, where its factor is
  std::vector<uint32_t> starts;   // for each chunk, where it begins in a row
  std::vector<uint32_t> needed;   // for each chunk, how many of the columns must be known; ascending
};

}  // namespace aortc
