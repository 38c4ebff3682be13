// Implements FitsReader and read_fits() of fits.hpp with CFITSIO.
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"
#include "formats/fits.hpp"
#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

constexpr int kMaxAxes = 8;
constexpr size_t kMaxValues = size_t{1} << 48;  // keeps every byte offset far from overflow
constexpr size_t kChunkValues = 1 << 18;
constexpr float kLargest = std::numeric_limits<float>::max();

DataType data_type_for(int equivalent_bitpix) {
  switch (equivalent_bitpix) {
    case BYTE_IMG:
      return DataType::uint8;
    case SBYTE_IMG:
    case SHORT_IMG:
      return DataType::int16;
    case USHORT_IMG:
      return DataType::uint16;
    case LONG_IMG:
      return DataType::int32;
    case ULONG_IMG:
      return DataType::uint32;
    case FLOAT_IMG:
      return DataType::float32;
    default:
      return DataType::float64;
  }
}

int cfitsio_type(DataType dtype) {
  switch (dtype) {
    case DataType::uint8:
      return TBYTE;
    case DataType::uint16:
      return TUSHORT;
    case DataType::int16:
      return TSHORT;
    case DataType::uint32:
      return TUINT;
    case DataType::int32:
      return TINT;
    case DataType::float32:
      return TFLOAT;
    case DataType::float64:
      break;
  }
  return TDOUBLE;
}

// Empty unless the current HDU is an image with at least one value.
std::vector<size_t> image_shape(fitsfile* handle, const std::string& name) {
  int status = 0;
  int type = 0;
  fits_get_hdu_type(handle, &type, &status);
  if (status == 0 && type != IMAGE_HDU) return {};
  int axes = 0;
  std::array<LONGLONG, kMaxAxes> lengths{};
  fits_get_img_dim(handle, &axes, &status);
  fits_get_img_sizell(handle, kMaxAxes, lengths.data(), &status);
  check_fits(status, name, "cannot read the FITS header");
  if (axes > kMaxAxes)
    throw InputError(name, {}, fmt::format("found {} axes, expected at most {}", axes, kMaxAxes));
  std::vector<size_t> shape(lengths.rend() - axes, lengths.rend());
  if (std::ranges::count(shape, 0) > 0) return {};
  return shape;
}

std::vector<size_t> move_to_first_image(fitsfile* handle, const std::string& name) {
  for (;;) {
    std::vector<size_t> shape = image_shape(handle, name);
    if (!shape.empty()) return shape;
    int status = 0;
    fits_movrel_hdu(handle, 1, nullptr, &status);
    check_fits(status, name, "found no image, expected one in the primary HDU or an extension");
  }
}

size_t value_count(std::span<const size_t> shape, const std::string& name) {
  size_t count = 1;
  for (const size_t length : shape) {
    if (length > kMaxValues / count) {
      throw InputError(name, {}, fmt::format("found shape {}, which is too large", shape_text(shape)));
    }
    count *= length;
  }
  return count;
}

// Quantised floats carry a scale, and HCOMPRESS loses detail unless its first parameter is 0.
bool is_lossy(fitsfile* handle) {
  const auto keyword = [&](const char* name) {
    std::array<char, FLEN_VALUE> value{};
    int status = 0;
    fits_read_key(handle, TSTRING, name, value.data(), nullptr, &status);
    return std::string(value.data());
  };
  std::string column_name = "ZSCALE";
  int column = 0;
  int status = 0;
  const bool has_scale = fits_get_colnum(handle, CASEINSEN, column_name.data(), &column, &status) == 0 ||
                         !keyword("ZSCALE").empty();
  const bool is_smoothed =
      keyword("ZCMPTYPE") == "HCOMPRESS_1" && parse_number(keyword("ZVAL1")).value_or(0) != 0;
  fits_clear_errmsg();
  return (has_scale && keyword("ZQUANTIZ") != "NONE") || is_smoothed;
}

size_t memory_bytes() {
  return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

struct FitsReader::File {
  std::string name;
  FitsHandle handle;
  std::vector<size_t> shape;
  size_t count = 0;
  DataType dtype = DataType::float64;
  int stored_bitpix = 0;
  bool is_compressed = false;

  void read(DataType as, size_t first, size_t values, void* into) const {
    // Integers and quantised floats mark a missing value with a number, which must not pass for data.
    float float_nan = std::numeric_limits<float>::quiet_NaN();
    double double_nan = std::numeric_limits<double>::quiet_NaN();
    void* missing = nullptr;
    if (stored_bitpix > 0 || is_compressed) {
      if (as == DataType::float32) missing = &float_nan;
      if (as == DataType::float64) missing = &double_nan;
    }
    int any_missing = 0;
    int status = 0;
    fits_read_img(handle.get(), cfitsio_type(as), static_cast<LONGLONG>(first) + 1,
                  static_cast<LONGLONG>(values), missing, into, &any_missing, &status);
    if (status != 0)
      check_fits(status, name, "the image of shape " + shape_text(shape) + " is truncated or damaged");
  }

  [[noreturn]] void refuse(double value, size_t position) const {
    throw InputError(name, {},
                     fmt::format("found {} at index {}, expected a finite number within float32's range",
                                 value, index_text(shape, position)));
  }

  void read_float32(std::span<float> values) const {
    read(DataType::float32, 0, count, values.data());
    const size_t position = first_outside(values, -kLargest, kLargest);
    if (position < count) refuse(values[position], position);
  }

  void read_rounded(std::span<float> values, Rounding rounding) const {
    std::vector<double> chunk;
    for (size_t first = 0; first < count; first += chunk.size()) {
      chunk.resize(std::min(kChunkValues, count - first));
      read(DataType::float64, first, chunk.size(), chunk.data());
      for (size_t i = 0; i < chunk.size(); ++i) {
        if (!(std::abs(chunk[i]) <= kLargest)) refuse(chunk[i], first + i);
        values[first + i] = to_float32(chunk[i], rounding);
      }
    }
  }
};

FitsReader::FitsReader(const std::filesystem::path& file) : file_(std::make_unique<File>()) {
  file_->name = file.string();
  file_->handle = open_fits_to_read(file);
  fitsfile* handle = file_->handle.get();

  file_->shape = move_to_first_image(handle, file_->name);
  file_->count = value_count(file_->shape, file_->name);
  int status = 0;
  int equivalent_bitpix = 0;
  fits_get_img_type(handle, &file_->stored_bitpix, &status);
  fits_get_img_equivtype(handle, &equivalent_bitpix, &status);
  file_->is_compressed = fits_is_compressed_image(handle, &status) != 0;
  check_fits(status, file_->name, "cannot read the FITS header");
  file_->dtype = data_type_for(equivalent_bitpix);

  // A truncated file opens without error, so read its last value before the caller allocates for it.
  double last = 0;
  file_->read(file_->dtype, file_->count - 1, 1, &last);
}

FitsReader::~FitsReader() = default;

const std::vector<size_t>& FitsReader::shape() const { return file_->shape; }

DataType FitsReader::dtype() const { return file_->dtype; }

void FitsReader::read(size_t first, std::span<std::byte> into) {
  const size_t values = into.size() / value_bytes(file_->dtype);
  if (first > file_->count || values > file_->count - first) {
    throw InputError(file_->name, {},
                     fmt::format("found {} values, expected at least {}", file_->count, first + values));
  }
  if (values > 0) file_->read(file_->dtype, first, values, into.data());
}

Array read_fits(const std::filesystem::path& file, Rounding rounding) {
  const FitsReader reader(file);
  const FitsReader::File& image = *reader.file_;
  if (image.count > memory_bytes() / sizeof(float)) {
    throw InputError(image.name, {},
                     fmt::format("found shape {}, which does not fit in {} MB of memory",
                                 shape_text(image.shape), memory_bytes() >> 20));
  }
  if (image.is_compressed && is_lossy(image.handle.get())) {
    spdlog::warn("{}: the compression is lossy, so values differ from those that were saved",
                 printable(image.name));
  }
  std::vector<float> values(image.count);
  if (image.stored_bitpix == FLOAT_IMG) {
    image.read_float32(values);
  } else {
    image.read_rounded(values, rounding);
  }
  return Array::from(image.shape, std::move(values), image.name);
}

}  // namespace aortc
