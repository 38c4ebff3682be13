#include "formats/arrays/array_store.hpp"

#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>

#include "base/array.hpp"
#include "base/error.hpp"

namespace aortc {
namespace {

std::string obstacle_in_shape(const ArrayShape& shape) {
  constexpr size_t kMostAxes = 8;
  constexpr size_t kMostValues = size_t{1} << 48;  // keeps every byte offset far from overflow
  if (shape.size() > kMostAxes)
    return fmt::format("found {} axes, expected at most {}", shape.size(), kMostAxes);
  if (std::ranges::count(shape, 0) > 0)
    return fmt::format("found shape {}, expected at least one value", shape_text(shape));
  size_t count = 1;
  for (const size_t length : shape) {
    if (length > kMostValues / count)
      return fmt::format("found shape {}, which is too large", shape_text(shape));
    count *= length;
  }
  return {};
}

}  // namespace

void ArrayStore::refuse(const std::string& problem) const { throw InputError(file_.string(), {}, problem); }

void ArrayStore::add(StoredArray array) {
  if (array.shape.empty()) array.shape = {1};
  if (array.obstacle.empty()) array.obstacle = obstacle_in_shape(array.shape);
  arrays_.push_back(std::move(array));
}

void DecodingStore::read(const StoredArray& array, size_t first, std::span<std::byte> into) {
  if (decoded_number_ != array.number) {
    require_memory(2 * value_count(array.shape) * value_bytes(array.dtype));  // as stored, and as given
    decoded_ = decode(array);
    decoded_number_ = array.number;
  }
  std::copy_n(decoded_.data() + first * value_bytes(array.dtype), into.size(), into.data());
}

void require_memory(size_t bytes) {
  if (bytes > static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE)))
    throw std::bad_alloc();
}

}  // namespace aortc
