#include "formats/arrays/array_choice.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/array.hpp"
#include "base/error.hpp"
#include "base/input_warning.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

using StoredArrays = std::vector<StoredArray>;

std::string label_of(const StoredArray& array, const ArrayStore& store) {
  const bool is_unique =
      !array.name.empty() && std::ranges::count(store.arrays(), array.name, &StoredArray::name) == 1;
  return fmt::format("[{}]", is_unique ? array.name : std::to_string(array.number));
}

std::string listing_of(const StoredArrays& arrays, const ArrayStore& store) {
  constexpr size_t kMostListed = 12;
  std::vector<std::string> items;
  for (const StoredArray& array : std::span(arrays).first(std::min(arrays.size(), kMostListed))) {
    items.push_back(label_of(array, store) + (array.obstacle.empty() ? " of shape " + shape_text(array.shape)
                                                                     : " that is no real array"));
  }
  if (arrays.size() > kMostListed) items.push_back(fmt::format("and {} more", arrays.size() - kMostListed));
  return fmt::format("{}", fmt::join(items, ", "));
}

// A name is matched exactly if it can be, and else in any case, as FITS names are.
StoredArrays arrays_called(const std::string& part, const ArrayStore& store) {
  const std::function<bool(const StoredArray&)> matches[] = {
      [&](const StoredArray& array) { return array.name == part; },
      [&](const StoredArray& array) { return std::to_string(array.number) == part; },
      [&](const StoredArray& array) { return lower_case(array.name) == lower_case(part); }};
  for (const auto& match : matches) {
    StoredArrays called;
    std::ranges::copy_if(store.arrays(), std::back_inserter(called), match);
    if (!called.empty() && !part.empty()) return called;
  }
  store.refuse(
      fmt::format("found no array {}, expected one of {}", excerpt(part), listing_of(store.arrays(), store)));
}

// MATLAB keeps images as A(:, :, k), but a cube that SciPy saved has them first. Where both fit, square
// images show which it is.
void put_pages_first(StoredArray& cube, const WantedShape& wanted) {
  const ArrayShape paged{cube.shape[2], cube.shape[0], cube.shape[1]};
  const bool ends_in_squares = cube.shape[1] == cube.shape[2] && cube.shape[0] != cube.shape[1];
  if (!wanted.fits(paged) || (wanted.fits(cube.shape) && ends_in_squares)) return;
  cube.shape = paged;
  cube.pages_come_first = true;
}

// FRAME1 and FRAME2 belong to one series, but SCI and ERR do not.
bool continues_series(const StoredArray& first, const StoredArray& other) {
  const auto stem = [](std::string name) {
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    return name;
  };
  return first.shape == other.shape && stem(first.name) == stem(other.name);
}

// Removes the first of `fitting`, and those that form a series with it.
ArrayChoice take_first(StoredArrays& fitting, const ArrayStore& store, const WantedShape& wanted) {
  const StoredArray first = fitting.front();
  if (wanted.is_stack && store.may_hold_series()) {
    const auto is_in_series = [&](const StoredArray& other) { return continues_series(first, other); };
    ArrayChoice series{.shape = first.shape};
    std::ranges::copy_if(fitting, std::back_inserter(series.parts), is_in_series);
    series.shape.insert(series.shape.begin(), series.parts.size());
    if (series.parts.size() > 1 && wanted.fits(series.shape)) {
      if (!store.is_listed_whole())
        store.refuse(fmt::format("found damage after {} images, expected a whole file", series.parts.size()));
      std::erase_if(fitting, is_in_series);
      series.label = fmt::format("[{}] to [{}]", first.number, series.parts.back().number);
      return series;
    }
  }
  fitting.erase(fitting.begin());
  return {{first}, first.shape, store.arrays().size() > 1 ? label_of(first, store) : ""};
}

[[noreturn]] void refuse_all(const StoredArrays& arrays, const ArrayStore& store, const WantedShape& wanted) {
  const StoredArray& first = arrays.front();
  const std::string unseen = store.is_listed_whole() ? "" : "; a later array must be chosen, as FILE[N]";
  if (arrays.size() > 1)
    store.refuse(fmt::format("found {}; expected {}{}", listing_of(arrays, store), wanted.text, unseen));
  if (!first.obstacle.empty()) store.refuse(first.obstacle);
  store.refuse(
      fmt::format("found shape {}, {}{}", shape_text(first.shape), wanted.expectation(first.shape), unseen));
}

}  // namespace

ArrayChoice choose_array(ArrayStore& store, const std::optional<std::string>& part,
                         const WantedShape& wanted) {
  const auto fits = [&](const StoredArray& array) {
    return array.obstacle.empty() && wanted.fits(array.shape);
  };
  if (part || (wanted.is_stack && std::ranges::any_of(store.arrays(), fits))) store.list_all();
  StoredArrays arrays = part ? arrays_called(*part, store) : store.arrays();
  for (StoredArray& array : arrays) {
    if (wanted.is_stack && array.has_pages && array.obstacle.empty()) put_pages_first(array, wanted);
  }
  StoredArrays others;
  std::ranges::copy_if(arrays, std::back_inserter(others), fits);
  if (others.empty()) refuse_all(arrays, store, wanted);

  const StoredArrays fitting = others;
  ArrayChoice choice = take_first(others, store, wanted);
  if (others.empty()) return choice;
  const std::string example = store.file().filename().string() + label_of(others.front(), store);
  if (!fits(*std::ranges::find(arrays, "", &StoredArray::obstacle))) {
    store.refuse(fmt::format("found several arrays that fit: {}; expected one to be chosen, as in {}",
                             listing_of(fitting, store), excerpt(example)));
  }
  warn_about_input(printable(fmt::format("{}: took {}, but {} fits too; to choose, name it as in {}",
                                         store.file().string(), choice.label, listing_of(others, store),
                                         excerpt(example))));
  return choice;
}

}  // namespace aortc
