#include "formats/arrays/shapes.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>

namespace aortc {

std::string WantedShape::expectation(const ArrayShape& found) const {
  const ArrayShape axes = squeezed(found);
  const bool is_transposed = axes.size() == 2 && fits({axes[1], axes[0]});
  return "expected " + text + (is_transposed ? "; it looks transposed" : "");
}

WantedShape one_of_shapes(std::vector<ArrayShape> shapes, std::string text) {
  size_t most_values = 0;
  for (const ArrayShape& shape : shapes) most_values = std::max(most_values, value_count(shape));
  auto fits = [all = std::move(shapes)](const ArrayShape& found) {
    return std::ranges::any_of(all, [&](const ArrayShape& shape) { return shapes_match(found, shape); });
  };
  return {std::move(fits), std::move(text), most_values};
}

WantedShape wanted_frames(size_t height, size_t width) {
  return {
      .fits =
          [=](const ArrayShape& found) {
            return stack_length(found, {height, width}) || stack_length(found, {height * width});
          },
      .text = fmt::format("({0}, {1}), (frames, {0}, {1}) or (frames, {2})", height, width, height * width),
      .is_stack = true};
}

size_t value_count(std::span<const size_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
}

ArrayShape squeezed(std::span<const size_t> shape) {
  ArrayShape axes(shape.begin(), shape.end());
  std::erase(axes, 1);
  return axes;
}

bool shapes_match(const ArrayShape& one, const ArrayShape& other) { return squeezed(one) == squeezed(other); }

std::optional<size_t> stack_length(const ArrayShape& shape, const ArrayShape& item) {
  const ArrayShape axes = squeezed(shape);
  const ArrayShape item_axes = squeezed(item);
  if (axes == item_axes) return 1;
  if (!axes.empty() && std::ranges::equal(std::span(axes).subspan(1), item_axes)) return axes[0];
  return std::nullopt;
}

std::optional<size_t> column_count(const ArrayShape& shape, size_t rows) {
  return stack_length({shape.rbegin(), shape.rend()}, {rows});
}

std::optional<ArrayShape> as_image(const ArrayShape& shape) {
  // The last two axes are tried first, so that a column stays a column.
  for (ArrayShape axes : {shape, squeezed(shape)}) {
    axes.insert(axes.begin(), 2, 1);
    ArrayShape image(axes.end() - 2, axes.end());
    if (value_count(image) == value_count(shape)) return image;
  }
  return std::nullopt;
}

}  // namespace aortc
