// FITS images. Names are plain paths, never CFITSIO's extended syntax. Failures throw InputError.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/array.hpp"
#include "formats/message.hpp"

namespace aortc {

// The first image in a file, whether primary, in an extension or tile-compressed.
class FitsReader {
 public:
  explicit FitsReader(const std::filesystem::path& file);
  ~FitsReader();

  const std::vector<size_t>& shape() const;  // NumPy's order
  // The narrowest type that holds the values once scaled; float64 for 64-bit integers.
  DataType dtype() const;
  // Fills `into` with values of dtype(), starting at value number `first`.
  void read(size_t first, std::span<std::byte> into);

 private:
  friend Array read_fits(const std::filesystem::path& file, Rounding rounding);
  struct File;
  std::unique_ptr<File> file_;
};

// Refuses an image that would not fit in memory before allocating, and any value that is not a finite
// float32. Warns of lossy compression.
Array read_fits(const std::filesystem::path& file, Rounding rounding = Rounding::nearest);

// A keyword of a header. Text is cut to printable ASCII, and a number that is not finite is left undefined.
struct FitsCard {
  std::string key;  // at most 8 capitals
  std::variant<int64_t, double, std::string> value;
  std::string comment;
};
using FitsCards = std::vector<FitsCard>;

// Writes float32 values piece by piece. Nothing is at `file` (or what was there stays) until commit().
class FitsWriter {
 public:
  FitsWriter(const std::filesystem::path& file, std::span<const size_t> shape, const FitsCards& cards = {});
  ~FitsWriter();

  void append(std::span<const float> values);
  void commit();

 private:
  struct File;
  std::unique_ptr<File> file_;
};

void write_fits(const std::filesystem::path& file, const Array& array, const FitsCards& cards = {});

}  // namespace aortc
