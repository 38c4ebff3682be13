// Reads arrays, headers and masks from FITS and .npy files, including those of other tools. Failures throw
// InputError.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/array.hpp"

namespace aortc::calibration {

// Reads FITS or .npy, whatever the file's extension is.
Array read_array(const std::filesystem::path& file);

// The primary header's values as text, by keyword. A .npy file has none.
using HeaderTexts = std::map<std::string, std::string>;
HeaderTexts read_header(const std::filesystem::path& file);

// Which values of a vector or an image count, and in what order.
struct Selection {
  static Selection all(size_t count);
  // Reads a mask of zeros and ones, which selects row by row, or of numbers from 1, which give the order. An
  // empty file name gives an empty selection.
  static Selection read(const std::string& file);

  bool given() const { return !places.empty(); }
  // Whether it is a mask for values of this shape. A flat list matches any image of as many values.
  bool covers(std::span<const size_t> other_shape) const;

  std::vector<size_t> shape;
  std::vector<size_t> places;
};

// A checksum of the values, by which a header can tell whether a file that it names has changed.
std::string checksum_of(const Array& array);

size_t value_count(std::span<const size_t> shape);

// The vectors along an array's first or last axis, as the columns of a matrix. kNoPlace gives zeros.
inline constexpr size_t kNoPlace = ~size_t{0};
enum class Axis { first, last };
Array gather_columns(const Array& array, Axis axis, std::span<const size_t> rows,
                     std::span<const size_t> columns);

}  // namespace aortc::calibration
