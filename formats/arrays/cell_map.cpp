#include "formats/arrays/cell_map.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace aortc {
namespace {

struct Census {
  explicit Census(const Array& map) : begins_with_zero(map.values[0] == 0) {
    for (const float value : map.values) {
      if (value > 0) positives.push_back(value);
      zeros += value == 0 ? 1 : 0;
    }
    std::ranges::sort(positives);
    has_outside = zeros + positives.size() < map.values.size();
  }

  float highest() const { return positives.empty() ? 0 : positives.back(); }
  // Images mark their cells with 255 as often as with 1.
  bool is_uniform() const {
    return positives.empty() || (positives[0] == highest() && (highest() == 1 || positives.size() > 1));
  }

  // A 0 is a number if something else marks the outside, or if the map leaves no room for an outside.
  bool counts_from_0(std::optional<size_t> count) const {
    if (zeros == 0 || (count && highest() >= static_cast<float>(*count))) return false;
    if (is_uniform()) return has_outside && zeros == 1 && positives.size() <= 1;
    const bool is_complete = count && highest() == static_cast<float>(*count - 1);
    if (zeros > 1)
      return has_outside && is_complete && std::ranges::adjacent_find(positives) != positives.end();
    return has_outside || (count ? is_complete : begins_with_zero);
  }

  std::vector<float> positives;  // sorted
  size_t zeros = 0;
  bool has_outside = false;  // negative or NaN
  bool begins_with_zero;
};

[[noreturn]] void refuse_cell(const Array& map, size_t cell, const std::string& expected) {
  throw InputError(
      {}, {},
      fmt::format("found {} at {}, expected {}", map.values[cell], index_text(map.shape, cell), expected));
}

std::vector<uint32_t> positive_cells(const Array& mask) {
  std::vector<uint32_t> cells;
  for (uint32_t cell = 0; cell < mask.values.size(); ++cell) {
    if (mask.values[cell] > 0) cells.push_back(cell);
  }
  return cells;
}

}  // namespace

std::vector<uint32_t> actuator_of_each_cell(const Array& map, size_t actuators) {
  const Census census(map);
  const size_t first = census.counts_from_0(actuators) ? 0 : 1;
  std::vector<uint32_t> numbers(map.values.size(), kOutside);
  if (first == 1 && census.is_uniform()) {
    if (census.positives.size() != actuators) {
      throw InputError({}, {},
                       fmt::format("found a mask with {} ones, expected one for each of the {} actuators",
                                   census.positives.size(), actuators));
    }
    for (uint32_t next = 0; const uint32_t cell : positive_cells(map)) numbers[cell] = next++;
    return numbers;
  }
  for (size_t cell = 0; cell < numbers.size(); ++cell) {
    const float value = map.values[cell];
    if (!(value > 0 || (value == 0 && first == 0))) continue;
    if (value != std::floor(value) || value >= static_cast<float>(first + actuators))
      refuse_cell(map, cell, fmt::format("an actuator's number from {} to {}", first, first + actuators - 1));
    numbers[cell] = static_cast<uint32_t>(static_cast<size_t>(value) - first);
  }
  return numbers;
}

std::vector<uint32_t> cells_in_use(const Array& mask, Weights weights) {
  const Census census(mask);
  const bool from_0 = census.counts_from_0(std::nullopt);
  std::vector<uint32_t> cells = positive_cells(mask);
  if (!from_0 && census.is_uniform()) return cells;

  size_t in_order = 0;
  while (in_order < cells.size() && census.positives[in_order] == static_cast<float>(in_order + 1))
    ++in_order;
  const auto cell_of = [&](float value) {
    return static_cast<uint32_t>(std::ranges::find(mask.values, value) - mask.values.begin());
  };
  if (in_order == cells.size()) {
    std::ranges::sort(cells, {}, [&](uint32_t cell) { return mask.values[cell]; });
    if (from_0) cells.insert(cells.begin(), cell_of(0));
    return cells;
  }
  if (weights == Weights::use_as_mask && !(census.has_outside && census.zeros > 0)) return cells;
  // Among several ones it is the other value that is out of place.
  const float odd = census.positives[in_order] == 1 ? census.highest() : census.positives[in_order];
  refuse_cell(mask, cell_of(odd),
              fmt::format("zeros and ones, or each number from {} to {} once", from_0 ? 0 : 1, cells.size()));
}

}  // namespace aortc
