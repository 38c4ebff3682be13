#include "formats/arrays/array_reader.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "base/disk_array.hpp"
#include "base/error.hpp"
#include "formats/arrays/array_name.hpp"
#include "formats/arrays/file_format.hpp"

namespace aortc {
namespace {

constexpr size_t kChunkValues = 1 << 18;

std::unique_ptr<ArrayStore> open_store(const std::filesystem::path& file, const WantedShape& wanted) {
  switch (format_of(file)) {
    case FileFormat::fits:
      return open_fits_store(file);
    case FileFormat::npy:
      return open_npy_store(file);
    case FileFormat::npz:
      return open_npz_store(file);
    case FileFormat::png:
      return open_png_store(file);
    case FileFormat::tiff:
      return open_tiff_store(file);
    case FileFormat::matlab:
      return open_matlab_store(file);
    case FileFormat::text:
      break;
  }
  return open_text_store(file, wanted);
}

// Calls `read` with room for `count` values of this type, and hands each to `take` with its position.
void for_each_value(DataType dtype, size_t count, const auto& read, const auto& take) {
  with_value_type(dtype, [&]<class Type>(Type) {
    std::vector<Type> values(count);
    read(std::as_writable_bytes(std::span(values)));
    for (size_t at = 0; at < count; ++at) take(at, static_cast<double>(values[at]));
  });
}

void read_as_floats(DataType dtype, std::span<float> into, Rounding rounding, const auto& read) {
  if (dtype == DataType::float32) return read(std::as_writable_bytes(into));
  for_each_value(dtype, into.size(), read, [&](size_t at, double value) {
    into[at] = std::abs(value) > FLT_MAX ? static_cast<float>(value * INFINITY) : to_float32(value, rounding);
  });
}

auto within_memory(const std::filesystem::path& file, const ArrayShape& shape, const auto& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw InputError(file.string(), {},
                     fmt::format("found {}, expected less than fits in memory",
                                 shape.empty() ? "too much data" : "shape " + shape_text(shape)));
  }
}

}  // namespace

ArrayReader::ArrayReader(const std::filesystem::path& name, const WantedShape& wanted) {
  const ArrayName parsed(name);
  within_memory(parsed.file, choice_.shape, [&] {
    store_ = open_store(parsed.file, wanted);
    choice_ = choose_array(*store_, parsed.part, wanted);
    for (const StoredArray& part : choice_.parts) store_->prepare(part);
  });
  const DataType first = choice_.parts[0].dtype;
  if (std::ranges::all_of(choice_.parts, [&](const StoredArray& part) { return part.dtype == first; }))
    dtype_ = first;
}

void ArrayReader::read(size_t first, std::span<std::byte> into) {
  const size_t bytes = value_bytes(dtype_);
  const size_t count = value_count(shape());
  if (first > count || into.size() / bytes > count - first)
    store_->refuse(fmt::format("found {} values, expected at least {}", count, first + into.size() / bytes));
  const size_t per_part = count / choice_.parts.size();
  while (into.size() >= bytes) {
    const size_t values = std::min(into.size() / bytes, per_part - first % per_part);
    within_memory(file(), shape(), [&] {
      read_part(choice_.parts[first / per_part], first % per_part, into.first(values * bytes));
    });
    first += values;
    into = into.subspan(values * bytes);
  }
}

void ArrayReader::read_part(const StoredArray& part, size_t first, std::span<std::byte> into) {
  if (part.dtype == dtype_) return store_->read(part, first, into);
  // A series of mixed types is given as float64.
  for_each_value(
      part.dtype, into.size() / sizeof(double), [&](auto bytes) { store_->read(part, first, bytes); },
      [&](size_t at, double value) { reinterpret_cast<double*>(into.data())[at] = value; });
}

void ArrayReader::read_floats(size_t first, std::span<float> into, Rounding rounding) {
  for (size_t done = 0; done < into.size(); done += kChunkValues) {
    const auto chunk = into.subspan(done, std::min(kChunkValues, into.size() - done));
    read_as_floats(dtype_, chunk, rounding, [&](auto bytes) { read(first + done, bytes); });
  }
}

// A few columns are turned at a time, so that a large matrix is in memory only once.
void ArrayReader::read_by_columns(const StoredArray& matrix, std::span<float> into, Rounding rounding) {
  const size_t rows = matrix.column_values;
  const size_t columns = into.size() / rows;
  std::vector<float> chunk;
  for (size_t left = 0, width = 0; left < columns; left += width) {
    width = std::clamp<size_t>(kChunkValues / rows, 1, columns - left);
    chunk.resize(width * rows);
    read_as_floats(dtype_, chunk, rounding,
                   [&](auto bytes) { store_->read_by_columns(matrix, left * rows, bytes); });
    for (size_t row = 0; row < rows; ++row) {
      for (size_t at = 0; at < width; ++at) into[row * columns + left + at] = chunk[at * rows + row];
    }
  }
}

Array ArrayReader::read_all(Rounding rounding) {
  return within_memory(file(), shape(), [&] {
    require_memory(value_count(shape()) * sizeof(float));
    std::vector<float> values(value_count(shape()));
    if (choice_.parts.size() == 1 && choice_.parts[0].column_values > 0) {
      read_by_columns(choice_.parts[0], values, rounding);
    } else {
      read_floats(0, values, rounding);
    }
    return Array::from(shape(), std::move(values), file().string());
  });
}

Array ArrayReader::read_to_disk(const std::filesystem::path& folder) {
  DiskArrayWriter writer(folder, shape());
  std::vector<float> piece;
  for (size_t first = 0, count = value_count(shape()); first < count; first += piece.size()) {
    piece.resize(std::min(kPieceValues, count - first));
    read_floats(first, piece);
    writer.append(piece);
  }
  return writer.finish(file().string());
}

Array read_array(const std::filesystem::path& name, const WantedShape& wanted) {
  Array array = ArrayReader(name, wanted).read_all();
  if (const size_t position = first_outside(array.values, -FLT_MAX, FLT_MAX); position < array.values.size())
    refuse_non_finite(array.source, array.values[position], array.shape, position);
  return array;
}

void refuse_non_finite(const std::string& file, float value, const ArrayShape& shape, size_t position) {
  throw InputError(file, {},
                   fmt::format("found {} at index {}, expected a finite number within float32's range", value,
                               index_text(shape, position)));
}

bool is_one_small_array(const std::filesystem::path& name) {
  constexpr size_t kMostValues = 1 << 22;
  const std::filesystem::path file = ArrayName(name).file;
  if (format_of(file) == FileFormat::text) return file_size(file) <= kMostValues;
  const auto store = open_store(file, {});
  const StoredArray& first = store->arrays().front();
  return store->arrays().size() == 1 && !first.has_pages && value_count(first.shape) <= kMostValues;
}

}  // namespace aortc
