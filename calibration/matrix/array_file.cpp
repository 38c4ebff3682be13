#include "calibration/matrix/array_file.hpp"

#include <spdlog/fmt/fmt.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/hash.hpp"
#include "base/limits.hpp"
#include "formats/arrays/cell_map.hpp"
#include "formats/arrays/file_format.hpp"
#include "formats/arrays/fits_copy.hpp"
#include "formats/fits_handle.hpp"

namespace aortc::calibration {

HeaderTexts read_header(const std::filesystem::path& file) {
  if (format_of(file) != FileFormat::fits) return {};
  constexpr size_t kMostHeaderBytes = 8 << 20;
  FitsCopy start(file);
  start.extend_to(kMostHeaderBytes);
  if (!begins_like_fits(start.path())) refuse_format(file);
  const FitsHandle handle = open_fits_to_read(start.path());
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
  const Array mask = ArrayReader(file, wanted_mask()).read_all();
  std::vector<uint32_t> cells;
  try {
    cells = cells_in_use(mask, Weights::refuse);
  } catch (const InputError& error) {
    throw InputError(file, "", error.what());
  }
  if (cells.empty()) throw InputError(file, "", "found no value above 0, expected a mask");
  return {mask.shape, {cells.begin(), cells.end()}};
}

bool Selection::covers(std::span<const size_t> other_shape) const {
  const ArrayShape own = squeezed(shape);
  const ArrayShape other = squeezed(other_shape);
  if (is_only_for_images && other.size() < 2) return false;
  return own.size() > 1 && other.size() > 1 ? own == other : value_count(own) == value_count(other);
}

WantedShape wanted_mask() {
  constexpr size_t kMostCells = kMaxFrameSide * kMaxFrameSide;
  return {[](const ArrayShape& shape) { return value_count(shape) <= kMostCells; },
          fmt::format("a mask or map of at most {} cells", kMostCells), kMostCells};
}

std::string checksum_of(const Array& array) {
  return fmt::format("{:016x}", StableHash().add_bytes(std::as_bytes(array.values)).value());
}

Array gather_columns(const Array& array, Axis axis, std::span<const size_t> rows,
                     std::span<const size_t> columns) {
  const size_t row_stride = axis == Axis::first ? 1 : array.shape.back();
  const size_t column_stride = axis == Axis::first ? array.values.size() / array.shape.front() : 1;
  std::vector<float> values;
  values.reserve(rows.size() * columns.size());
  for (const size_t row : rows) {
    for (const size_t column : columns) {
      const size_t position = row * row_stride + column * column_stride;
      values.push_back(row != kNoPlace && column != kNoPlace ? array.values[position] : 0);
      if (!std::isfinite(values.back()))
        refuse_non_finite(array.source, values.back(), array.shape, position);
    }
  }
  return Array::from({rows.size(), columns.size()}, std::move(values), array.source);
}

}  // namespace aortc::calibration
