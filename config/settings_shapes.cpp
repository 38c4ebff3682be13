// The accessors of Settings that fit an array to the shape its user needs.
#include <spdlog/fmt/fmt.h>

#include "config/settings.hpp"
#include "config/validate.hpp"

namespace aortc {
namespace {

// Axes of length 1 do not change the order of values, so (n,), (1, n) and (n, 1) are all alike.
bool has_shape(const Array& array, std::vector<size_t> wanted) {
  std::vector<size_t> shape = array.shape;
  std::erase(shape, 1);
  std::erase(wanted, 1);
  return shape == wanted;
}

std::string_view transpose_hint(const Array& array, size_t rows, size_t columns) {
  return has_shape(array, {columns, rows}) ? "; it looks transposed" : "";
}

Value array_value(const Settings& settings, std::string_view key) {
  Value value = settings.value(key);
  if (!std::holds_alternative<double>(value) && !std::holds_alternative<Array>(value)) {
    settings.fail(key, "does not hold an array");
  }
  return value;
}

std::vector<float> spread(std::string_view key, const Value& value, size_t count) {
  if (const auto* array = std::get_if<Array>(&value)) return {array->values.begin(), array->values.end()};
  std::vector<float> values(count, to_float32(std::get<double>(value), find_key(key)->rounding));
  return values;
}

}  // namespace

std::vector<float> Settings::vector(std::string_view key, size_t count, std::string_view item) const {
  const Value stored = array_value(*this, key);
  if (const auto* array = std::get_if<Array>(&stored); array != nullptr && !has_shape(*array, {count})) {
    fail(key, fmt::format("found {}, expected one number or shape ({},): a value for each {}",
                          describe(*array), count, item));
  }
  return spread(key, stored, count);
}

std::vector<float> Settings::image(std::string_view key, size_t width, size_t height) const {
  const Value stored = array_value(*this, key);
  const auto* array = std::get_if<Array>(&stored);
  if (array != nullptr && !has_shape(*array, {height, width}) && !has_shape(*array, {height * width})) {
    fail(key, fmt::format("found {}, expected one number or shape ({}, {}) as (height, width){}",
                          describe(*array), height, width, transpose_hint(*array, height, width)));
  }
  return spread(key, stored, width * height);
}

Array Settings::array(std::string_view key) const {
  const Value stored = array_value(*this, key);
  const auto* array = std::get_if<Array>(&stored);
  return array != nullptr ? *array : Array::from({1}, spread(key, stored, 1));
}

Array Settings::matrix(std::string_view key, size_t rows, size_t columns, std::string_view axes) const {
  Value stored = array_value(*this, key);
  const std::string expected = fmt::format("expected shape ({}, {}) as {}", rows, columns, axes);
  auto* array = std::get_if<Array>(&stored);
  // A single number is accepted only for a 1 x 1 matrix: otherwise it could mean a constant or a diagonal.
  if (array == nullptr && rows * columns == 1) return Array::from({1, 1}, spread(key, stored, 1));
  if (array == nullptr) fail(key, "found one number, " + expected);
  if (!has_shape(*array, {rows, columns})) {
    fail(key,
         fmt::format("found {}, {}{}", describe(*array), expected, transpose_hint(*array, rows, columns)));
  }
  array->shape = {rows, columns};
  return std::move(*array);
}

}  // namespace aortc
