// The accessors of Settings that fit an array to the shape its user needs.
#include <spdlog/fmt/fmt.h>

#include <numeric>

#include "base/error.hpp"
#include "config/array_file.hpp"
#include "config/settings.hpp"
#include "formats/arrays/cell_map.hpp"

namespace aortc {
namespace {

WantedShape image_or_flat(size_t width, size_t height) {
  return one_of_shapes({{height, width}, {height * width}},
                       fmt::format("one number or shape ({}, {}) as (height, width)", height, width));
}

std::vector<float> spread(const Array& array, size_t count) {
  if (array.values.size() == 1) return std::vector(count, array.values[0]);
  return {array.values.begin(), array.values.end()};
}

}  // namespace

bool Settings::holds_array(std::string_view key) const { return std::holds_alternative<Array>(value(key)); }

Array Settings::array(std::string_view key, const WantedShape& wanted) const {
  const Value stored = value(key);
  const KeySpec& spec = *find_key(key);
  if (const auto* number = std::get_if<double>(&stored))
    return Array::from({1}, {to_float32(*number, spec.rounding)});
  if (!std::holds_alternative<Array>(stored)) fail(key, "does not hold an array");
  Array array = std::get<Array>(stored);
  if (const auto found = given_.find(key); found != given_.end() && found->second.pending)
    array = found->second.pending->read({spec, key, found->second.origin}, wanted, disk_folder_for(key));
  if (!wanted.fits(array.shape))
    fail(key, fmt::format("found {}, {}", describe(array), wanted.expectation(array.shape)));
  return array;
}

Array Settings::checked_whole(std::string_view key, const WantedShape& wanted) const {
  Array whole = array(key, wanted);
  const KeySpec& spec = *find_key(key);
  if (const auto found = given_.find(key); spec.has_unused_cells && found != given_.end() && holds_array(key))
    check_range({spec, key, found->second.origin}, whole, 0, whole.values.size());
  return whole;
}

std::vector<float> Settings::gather(std::string_view key, const Array& array, size_t image_cells,
                                    std::span<const uint32_t> cells, float absent) const {
  const Target target{*find_key(key), key, given_.find(key)->second.origin};
  const float min = to_float32(target.spec.min, Rounding::up);
  const float max = to_float32(target.spec.max, Rounding::down);
  std::vector<float> values;
  values.reserve(array.values.size() / image_cells * cells.size());
  for (size_t first = 0; first < array.values.size(); first += image_cells) {
    for (const uint32_t cell : cells) {
      values.push_back(cell == kOutside ? absent : array.values[first + cell]);
      if (cell != kOutside && !(values.back() >= min && values.back() <= max))
        check_range(target, array, first + cell, 1);
    }
  }
  return values;
}

std::vector<float> Settings::vector(std::string_view key, size_t count, std::string_view item) const {
  const auto wanted =
      one_of_shapes({{count}}, fmt::format("one number or shape ({},): a value for each {}", count, item));
  return spread(checked_whole(key, wanted), count);
}

std::vector<float> Settings::image(std::string_view key, size_t width, size_t height) const {
  return spread(checked_whole(key, image_or_flat(width, height)), width * height);
}

std::vector<uint32_t> Settings::cells(std::string_view key, size_t width, size_t height) const {
  const Array mask = array(key, image_or_flat(width, height));
  if (!holds_array(key)) {
    std::vector<uint32_t> all(mask.values[0] != 0 ? width * height : 0);
    std::iota(all.begin(), all.end(), 0);
    return all;
  }
  try {
    return cells_in_use(mask, Weights::use_as_mask);
  } catch (const InputError& error) {
    fail(key, error.what());
  }
}

Array Settings::matrix(std::string_view key, size_t rows, size_t columns, std::string_view axes) const {
  const auto wanted =
      one_of_shapes({{rows, columns}}, fmt::format("shape ({}, {}) as {}", rows, columns, axes));
  Array matrix = checked_whole(key, wanted);
  // A single number is accepted only for a 1 x 1 matrix: otherwise it could mean a constant or a diagonal.
  if (matrix.values.size() != rows * columns) fail(key, "found one number, expected " + wanted.text);
  matrix.shape = {rows, columns};
  return matrix;
}

}  // namespace aortc
