// Reads the headers and masks that go with an interaction matrix, including those of other tools. Failures
// throw InputError.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "formats/arrays/array_reader.hpp"

namespace aortc::calibration {

// The primary header's values as text, by keyword. Only a FITS file has any.
using HeaderTexts = std::map<std::string, std::string>;
HeaderTexts read_header(const std::filesystem::path& file);

// Which values of a vector or an image count, and in what order.
struct Selection {
  static Selection all(size_t count);
  // Reads a mask or a numbered map. An empty file name gives an empty selection.
  static Selection read(const std::string& file);

  bool given() const { return !places.empty(); }
  // Whether it is a mask for values of this shape. A flat list matches any image of as many values.
  bool covers(std::span<const size_t> other_shape) const;

  std::vector<size_t> shape;
  std::vector<size_t> places;
  bool is_only_for_images = false;  // as a mirror's map is, since a vector is in the actuators' order already
};

// What a mask or a map may be.
WantedShape wanted_mask();

// A checksum of the values, by which a header can tell whether a file that it names has changed.
std::string checksum_of(const Array& array);

// The vectors along an array's first or last axis, as the columns of a matrix. kNoPlace gives zeros. Only the
// values that are taken must be finite.
inline constexpr size_t kNoPlace = ~size_t{0};
enum class Axis { first, last };
Array gather_columns(const Array& array, Axis axis, std::span<const size_t> rows,
                     std::span<const size_t> columns);

}  // namespace aortc::calibration
