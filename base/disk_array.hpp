// Arrays whose values lie in a nameless file, for a matrix that no one process should hold. They are read
// like any other, through the page cache.
#pragma once

#include <filesystem>
#include <functional>

#include "base/array.hpp"
#include "base/descriptor.hpp"

namespace aortc {

// Failures throw InputError. The file goes with the last copy of the array, or with the process.
class DiskArrayWriter {
 public:
  DiskArrayWriter(const std::filesystem::path& folder, std::vector<size_t> shape);

  void append(std::span<const float> values);
  // Call it once all values are there.
  Array finish(std::string source = {});

 private:
  [[noreturn]] void fail(int error) const;

  std::filesystem::path folder_;
  std::vector<size_t> shape_;
  Descriptor file_;
  size_t bytes_ = 0;
};

// Lets go of the pages of an array on disk as it is read, so that they do not add up in the resident memory.
// It does nothing for any other array.
class PageRelease {
 public:
  explicit PageRelease(const Array& array) noexcept : array_(array) {}
  ~PageRelease() { release(); }
  PageRelease(const PageRelease&) = delete;
  PageRelease& operator=(const PageRelease&) = delete;

  void note_read(size_t values) noexcept;

 private:
  void release() noexcept;

  const Array& array_;
  size_t unreleased_ = 0;
};

// Pieces of this many values are quick to handle and small beside any memory.
inline constexpr size_t kPieceValues = 1 << 20;

// Calls `take` with the position and the values of each piece, in order.
void for_each_piece(const Array& array,
                    const std::function<void(size_t first, std::span<const float>)>& take);

}  // namespace aortc
