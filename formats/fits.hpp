// Writes FITS images. Names are plain paths, never CFITSIO's extended syntax. Failures throw InputError.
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
