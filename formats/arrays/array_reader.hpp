// The one reader of arrays from files, in every format of docs/configuration.md. It checks an array's shape
// before it reads the values. Failures throw InputError.
#pragma once

#include <filesystem>
#include <memory>

#include "base/array.hpp"
#include "formats/arrays/array_choice.hpp"

namespace aortc {

class ArrayReader {
 public:
  // `name` is as for ArrayName.
  explicit ArrayReader(const std::filesystem::path& name, const WantedShape& wanted = {});

  const std::filesystem::path& file() const { return store_->file(); }
  // Which of the file's arrays it is, such as "[1]"; empty if there is only one.
  const std::string& label() const { return choice_.label; }
  const ArrayShape& shape() const { return choice_.shape; }
  // The narrowest type that holds the values. It is a float if some may be missing, which are then NaN.
  DataType dtype() const { return dtype_; }

  // Fills `into` with values of dtype(), starting at value number `first`.
  void read(size_t first, std::span<std::byte> into);
  // The same as float32, in which a value beyond its range becomes an infinity.
  void read_floats(size_t first, std::span<float> into, Rounding rounding = Rounding::nearest);
  Array read_all(Rounding rounding = Rounding::nearest);
  // The same, a piece at a time, into a file in this folder.
  Array read_to_disk(const std::filesystem::path& folder);

 private:
  void read_part(const StoredArray& part, size_t first, std::span<std::byte> into);
  void read_by_columns(const StoredArray& matrix, std::span<float> into, Rounding rounding);

  std::unique_ptr<ArrayStore> store_;
  ArrayChoice choice_;
  DataType dtype_ = DataType::float64;
};

// Also refuses a value that is not finite.
Array read_array(const std::filesystem::path& name, const WantedShape& wanted = {});
[[noreturn]] void refuse_non_finite(const std::string& file, float value, const ArrayShape& shape,
                                    size_t position);

// Whether it can be read without knowing what shape is wanted: there is no choice to make, and little to
// lose.
bool is_one_small_array(const std::filesystem::path& name);

}  // namespace aortc
