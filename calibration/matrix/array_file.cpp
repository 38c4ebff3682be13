#include "calibration/matrix/array_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/hash.hpp"
#include "formats/fits.hpp"
#include "formats/fits_handle.hpp"
#include "formats/npy.hpp"

namespace aortc::calibration {

Array read_array(const std::filesystem::path& file) {
  return is_npy(file) ? read_npy(file) : read_fits(file);
}

HeaderTexts read_header(const std::filesystem::path& file) {
  if (is_npy(file)) return {};
  const FitsHandle handle = open_fits_to_read(file);
  fitsfile* opened = handle.get();
  int status = 0;
  int cards = 0;
  fits_get_hdrspace(opened, &cards, nullptr, &status);
  HeaderTexts texts;
  for (int card = 1; card <= cards; ++card) {
    std::array<char, FLEN_CARD> key{}, first_line{};
    char* whole = nullptr;
    status = 0;  // a card that cannot be read is skipped
    fits_read_keyn(opened, card, key.data(), first_line.data(), nullptr, &status);
    if (status != 0 || first_line[0] == '\0') continue;
    fits_movabs_key(opened, card, &status);
    fits_read_key_longstr(opened, key.data(), &whole, nullptr, &status);
    if (status == 0 && whole != nullptr) texts[key.data()] = whole;
    fits_free_memory(whole, &status);
  }
  fits_clear_errmsg();
  return texts;
}

Selection Selection::all(size_t count) {
  Selection selection{{count}, std::vector<size_t>(count)};
  std::iota(selection.places.begin(), selection.places.end(), 0);
  return selection;
}

Selection Selection::read(const std::string& file) {
  if (file.empty()) return {};
  const Array mask = read_array(file);
  Selection selection{mask.shape, {}};
  for (size_t place = 0; place < mask.values.size(); ++place) {
    if (mask.values[place] > 0) selection.places.push_back(place);
  }
  if (!selection.given()) throw InputError(file, "", "found no value above 0, expected a mask");
  const bool numbered = std::ranges::max(mask.values) > 1;
  std::ranges::stable_sort(selection.places, {}, [&](size_t place) { return mask.values[place]; });
  for (size_t rank = 1; const size_t place : selection.places) {
    if (mask.values[place] != (numbered ? static_cast<float>(rank++) : 1)) {
      throw InputError(
          file, "",
          fmt::format("found {} at {}, expected zeros and ones, or each number from 1 to {} once",
                      mask.values[place], index_text(mask.shape, place), selection.places.size()));
    }
  }
  return selection;
}

bool Selection::covers(std::span<const size_t> other_shape) const {
  if (shape.size() > 1 && other_shape.size() > 1) return std::ranges::equal(shape, other_shape);
  return value_count(shape) == value_count(other_shape);
}

std::string checksum_of(const Array& array) {
  return fmt::format("{:016x}", StableHash().add_bytes(std::as_bytes(array.values)).value());
}

size_t value_count(std::span<const size_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
}

Array gather_columns(const Array& array, Axis axis, std::span<const size_t> rows,
                     std::span<const size_t> columns) {
  const size_t row_stride = axis == Axis::first ? 1 : array.shape.back();
  const size_t column_stride = axis == Axis::first ? array.values.size() / array.shape.front() : 1;
  std::vector<float> values;
  values.reserve(rows.size() * columns.size());
  for (const size_t row : rows) {
    for (const size_t column : columns) {
      const bool present = row != kNoPlace && column != kNoPlace;
      values.push_back(present ? array.values[row * row_stride + column * column_stride] : 0);
    }
  }
  return Array::from({rows.size(), columns.size()}, std::move(values), array.source);
}

}  // namespace aortc::calibration
