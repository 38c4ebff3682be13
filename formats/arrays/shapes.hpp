// The rules by which an array's shape fits its use. Axes of length 1 never count, since they do not change
// the order of the values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace aortc {

using ArrayShape = std::vector<size_t>;  // in NumPy's order

// What the user of an array can take. The default takes anything.
struct WantedShape {
  std::function<bool(const ArrayShape&)> fits = [](const ArrayShape&) { return true; };
  std::string text = "an array";  // follows "expected"
  size_t most_values = SIZE_MAX;  // bounds a text file, which has no header to tell its shape
  // Whether the first axis counts images, which a file may then keep one to an extension, or as MATLAB's
  // pages.
  bool is_stack = false;

  // "expected TEXT", with a hint if the transpose of `found` would fit.
  std::string expectation(const ArrayShape& found) const;
};

WantedShape one_of_shapes(std::vector<ArrayShape> shapes, std::string text);
// Images of this size, or rows of as many values, one or several.
WantedShape wanted_frames(size_t height, size_t width);

size_t value_count(std::span<const size_t> shape);
ArrayShape squeezed(std::span<const size_t> shape);
bool shapes_match(const ArrayShape& one, const ArrayShape& other);

// The n for which `shape` is (n, item...), or (rows, n).
std::optional<size_t> stack_length(const ArrayShape& shape, const ArrayShape& item);
std::optional<size_t> column_count(const ArrayShape& shape, size_t rows);

// (height, width), if it is one image. A vector is one row.
std::optional<ArrayShape> as_image(const ArrayShape& shape);

}  // namespace aortc
