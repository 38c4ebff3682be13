#include "base/array.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/disk_array.hpp"

namespace aortc {

float to_float32(double value, Rounding rounding) noexcept {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const auto nearest = static_cast<float>(value);
  if (rounding == Rounding::up && nearest < value) return std::nextafter(nearest, kInfinity);
  if (rounding == Rounding::down && nearest > value) return std::nextafter(nearest, -kInfinity);
  return nearest;
}

Array Array::from(std::vector<size_t> shape, std::vector<float> values, std::string source) {
  const auto owner = std::make_shared<const std::vector<float>>(std::move(values));
  return {.shape = std::move(shape), .values = *owner, .owner = owner, .source = std::move(source)};
}

bool Array::operator==(const Array& other) const {
  if (shape != other.shape || values.size() != other.values.size()) return false;
  const auto same = [](float one, float another) {
    return one == another || (std::isnan(one) && std::isnan(another));
  };
  if (values.data() == other.values.data()) return true;
  PageRelease own_pages(*this), other_pages(other);
  for (size_t first = 0; first < values.size(); first += kPieceValues) {
    const size_t count = std::min(kPieceValues, values.size() - first);
    if (!std::ranges::equal(values.subspan(first, count), other.values.subspan(first, count), same))
      return false;
    own_pages.note_read(count);
    other_pages.note_read(count);
  }
  return true;
}

std::string shape_text(std::span<const size_t> shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

std::string index_text(std::span<const size_t> shape, size_t position) {
  std::vector<size_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return fmt::format("[{}]", fmt::join(index, ", "));
}

size_t first_outside(std::span<const float> values, float min, float max) noexcept {
  // Blocks of a fixed length, with no branch inside, vectorise at -O2.
  constexpr size_t kBlock = 1024;
  size_t position = 0;
  for (; position + kBlock <= values.size(); position += kBlock) {
    const float* block = &values[position];
    int inside = 1;
    for (size_t i = 0; i < kBlock; ++i) {
      inside &= static_cast<int>(block[i] >= min) & static_cast<int>(block[i] <= max);
    }
    if (inside == 0) break;
  }
  while (position < values.size() && values[position] >= min && values[position] <= max) ++position;
  return position;
}

}  // namespace aortc
