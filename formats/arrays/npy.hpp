// Parses one array in NumPy's .npy format, from a file or from a member of an .npz archive. Failures throw
// InputError.
#pragma once

#include <functional>

#include "formats/arrays/array_store.hpp"
#include "formats/arrays/stored_type.hpp"

namespace aortc {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

class NpyArray {
 public:
  // Fills the span from this offset. It is never asked for bytes beyond the size.
  using ReadBytes = std::function<void(size_t offset, std::span<std::byte> into)>;

  // Reads the header. `origin` names the file in messages.
  NpyArray(std::string origin, size_t size_bytes, ReadBytes read_bytes);

  StoredArray description() const;
  // These three are as in ArrayStore, for an array that has no obstacle.
  void require_all_values() const;
  void read(size_t first, std::span<std::byte> into);
  void read_as_stored(size_t first, std::span<std::byte> into);

 private:
  [[noreturn]] void refuse(const std::string& problem) const;
  [[noreturn]] void refuse_header() const;
  std::string take(size_t bytes);
  std::string_view field(std::string_view key, const char* ends) const;
  void parse_type();
  void parse_shape();

  std::string origin_;
  size_t size_bytes_;
  ReadBytes read_bytes_;
  size_t header_bytes_ = 0;
  std::string header_;
  StoredType type_;
  ArrayShape shape_;
  bool is_column_major_ = false;
  std::vector<std::byte> reordered_;  // all of a column-major array, once it has been read
};

}  // namespace aortc
