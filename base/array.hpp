// Array, the shared float32 array that holds matrices and images, and helpers for its shapes and values.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace aortc {

// How to round a float64 that float32 cannot hold exactly. Limits round inward, so that they never widen.
enum class Rounding { nearest, up, down };

float to_float32(double value, Rounding rounding) noexcept;

// An immutable float32 array in NumPy's order. Copies share their values, so an engine can tell by
// `values.data()` that a large matrix has not changed.
struct Array {
  std::vector<size_t> shape;
  std::span<const float> values;
  std::shared_ptr<const void> owner;  // keeps `values` alive
  std::string source;                 // the file it came from, for messages; may be empty
  std::string disk_folder;            // empty unless it is from a DiskArrayWriter

  static Array from(std::vector<size_t> shape, std::vector<float> values, std::string source = {});

  // Equal shapes and values, NaN included; the source does not count.
  bool operator==(const Array& other) const;
};

// Use this instead of std::ranges::copy, which in GCC 12 copies const values one at a time.
template <class Values, class T>
void copy_values(const Values& values, T* to) noexcept {
  std::copy_n(values.data(), values.size(), to);
}

inline bool all_zero(std::span<const float> values) noexcept {
  return std::ranges::all_of(values, [](float value) { return value == 0; });
}

// Formats a shape as NumPy does: "(3, 4)" or "(5,)".
std::string shape_text(std::span<const size_t> shape);

// Formats a flat position as a NumPy index: "[2, 3]".
std::string index_text(std::span<const size_t> shape, size_t position);

// The position of the first value that is NaN or outside [min, max], or values.size(). Runs at memory speed.
size_t first_outside(std::span<const float> values, float min, float max) noexcept;

}  // namespace aortc
