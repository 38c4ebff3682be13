// The ArrayStore of a FITS file, read with CFITSIO. Its arrays are the images, and after them the tables.
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/array.hpp"
#include "base/input_warning.hpp"
#include "formats/arrays/array_store.hpp"
#include "formats/arrays/file_format.hpp"
#include "formats/arrays/fits_copy.hpp"
#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

constexpr int kMostFitsAxes = 999;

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

class FitsStore final : public ArrayStore {
 public:
  explicit FitsStore(const std::filesystem::path& file) : ArrayStore(file) {
    // Inflating takes time, so at first only the arrays that begin this early are listed.
    constexpr size_t kFirstInflatedBytes = 32 << 20;
    if (!begins_like_fits(file)) {
      open_copy(kFirstInflatedBytes);
    } else {
      handle_ = open_fits_to_read(file);
    }
    list();
  }

  void list_all() override {
    if (!copy_ || is_listed_whole_) return;
    open_copy(SIZE_MAX);
    list();
  }

  bool may_hold_series() const override { return true; }

  void prepare(const StoredArray& array) override {
    move_to(array);
    LONGLONG header_start = 0, data_start = 0, padded_end = 0;
    int status = 0;
    fits_get_hduaddrll(handle_.get(), &header_start, &data_start, &padded_end, &status);
    check(status, array);
    const double end = static_cast<double>(data_start) + data_bytes();
    const auto require_bytes = [&](size_t bytes) {
      check(static_cast<double>(bytes) < end ? END_OF_FILE : 0, array);
    };
    if (!copy_) require_bytes(file_size(file()));
    if (std::cmp_less(copy_ ? copy_->copied_bytes() : file_size(file()), padded_end)) {
      open_copy(static_cast<size_t>(padded_end));
      require_bytes(copy_->copied_bytes());
      move_to(array);
    }
    if (is_compressed() && is_lossy() && !std::exchange(has_warned_, true)) {
      warn_about_input(
          fmt::format("{}: the compression is lossy, so values differ from those that were saved",
                      printable(file().string())));
    }
  }

  void read(const StoredArray& array, size_t first, std::span<std::byte> into) override {
    move_to(array);
    const size_t count = into.size() / value_bytes(array.dtype);
    check(is_image() ? read_image(array.dtype, first, count, into.data())
                     : read_column(value_count(array.shape) / array.shape[0], first, count, into.data()),
          array);
  }

 private:
  void check(int status, const StoredArray& array) const {
    if (status != 0)
      check_fits(status, file().string(),
                 "the array of shape " + shape_text(array.shape) + " is truncated or damaged");
  }

  void open_copy(size_t bytes) {
    if (!copy_) copy_.emplace(file());
    copy_->extend_to(bytes);
    int status = 0;
    fitsfile* opened = nullptr;
    // CFITSIO would unpack a second layer of compression without any limit.
    if (begins_like_fits(copy_->path()))
      fits_open_diskfile(&opened, copy_->path().c_str(), READONLY, &status);
    handle_.reset(opened);
    if (opened == nullptr) refuse_format(file(), " that holds no whole FITS header");
  }

  void move_to(const StoredArray& array) {
    int status = 0;
    fits_movabs_hdu(handle_.get(), static_cast<int>(array.number) + 1, nullptr, &status);
    check(status, array);
  }

  void list() {
    arrays_.clear();
    std::vector<StoredArray> tables;
    int status = 0;
    for (int hdu = 0; fits_movabs_hdu(handle_.get(), hdu + 1, nullptr, &status) == 0; ++hdu) {
      StoredArray array = is_image() ? describe_image() : describe_table();
      array.number = static_cast<size_t>(hdu);
      array.name = keyword("EXTNAME");
      if (!is_image()) {
        tables.push_back(std::move(array));
      } else if (!array.shape.empty() && std::ranges::count(array.shape, 0) == 0) {
        add(std::move(array));
      }
    }
    fits_clear_errmsg();
    for (StoredArray& table : tables) add(std::move(table));
    is_listed_whole_ = status == END_OF_FILE && (!copy_ || copy_->is_whole());
    if (arrays_.empty()) refuse("found no image or table, expected one in the primary HDU or an extension");
  }

  // The members below are about the current HDU.

  std::string keyword(const std::string& name) const {
    std::array<char, FLEN_VALUE> value{};
    int status = 0;
    fits_read_key(handle_.get(), TSTRING, name.c_str(), value.data(), nullptr, &status);
    fits_clear_errmsg();
    return value.data();
  }

  double number(const std::string& name) const { return parse_number(keyword(name)).value_or(0); }

  bool has_column(std::string name) const {
    int column = 0, status = 0;
    const bool found = fits_get_colnum(handle_.get(), CASEINSEN, name.data(), &column, &status) == 0;
    fits_clear_errmsg();
    return found;
  }

  bool is_image() const {
    int type = 0, status = 0;
    fits_get_hdu_type(handle_.get(), &type, &status);
    return type == IMAGE_HDU;
  }

  bool is_compressed() const {
    int status = 0;
    return fits_is_compressed_image(handle_.get(), &status) != 0;
  }

  bool stores_integers() const {
    int bitpix = 0, status = 0;
    fits_get_img_type(handle_.get(), &bitpix, &status);
    return bitpix > 0;
  }

  // Quantised floats carry a scale, and HCOMPRESS loses detail unless its first parameter is 0.
  bool is_lossy() const {
    const bool has_scale = has_column("ZSCALE") || !keyword("ZSCALE").empty();
    return (has_scale && keyword("ZQUANTIZ") != "NONE") ||
           (keyword("ZCMPTYPE") == "HCOMPRESS_1" && number("ZVAL1") != 0);
  }

  // Without the padding, by the FITS standard's formula.
  double data_bytes() const {
    double values = 1;
    for (int axis = 1; axis <= number("NAXIS"); ++axis) values *= number(fmt::format("NAXIS{}", axis));
    return (values + number("PCOUNT")) * std::abs(number("BITPIX")) / 8;
  }

  StoredArray describe_image() const {
    int axes = 0, bitpix = 0, status = 0;
    std::vector<LONGLONG> lengths(kMostFitsAxes);
    fits_get_img_dim(handle_.get(), &axes, &status);
    fits_get_img_sizell(handle_.get(), kMostFitsAxes, lengths.data(), &status);
    fits_get_img_equivtype(handle_.get(), &bitpix, &status);
    check_fits(status, file().string(), "cannot read the FITS header");
    DataType dtype = data_type_for(bitpix);
    // Only a float can say that a pixel is missing.
    if (stores_integers() && dtype != DataType::float32 &&
        (!keyword("BLANK").empty() || !keyword("ZBLANK").empty() ||
         (is_compressed() && has_column("ZBLANK"))))
      dtype = value_bytes(dtype) <= 2 ? DataType::float32 : DataType::float64;
    return {.shape = ArrayShape(lengths.rend() - std::min(axes, kMostFitsAxes), lengths.rend()),
            .dtype = dtype};
  }

  int column_type() const {
    int type = 0, status = 0;
    fits_get_coltype(handle_.get(), 1, &type, nullptr, nullptr, &status);
    return type;
  }

  StoredArray describe_table() const {
    int columns = 0, axes = 0, status = 0;
    LONGLONG rows = 0;
    fits_get_num_cols(handle_.get(), &columns, &status);
    if (columns != 1)
      return {.obstacle = fmt::format("found a table of {} columns, expected one column", columns)};
    std::vector<LONGLONG> lengths(kMostFitsAxes);
    fits_get_num_rowsll(handle_.get(), &rows, &status);
    fits_read_tdimll(handle_.get(), 1, kMostFitsAxes, &axes, lengths.data(), &status);
    const int type = column_type();
    if (status != 0 || type <= TBIT || type == TSTRING || type == TCOMPLEX || type == TDBLCOMPLEX)
      return {.obstacle =
                  "found a column of text, bits, complex numbers or varying length, expected real numbers"};
    ArrayShape shape = squeezed(ArrayShape(lengths.rend() - std::min(axes, kMostFitsAxes), lengths.rend()));
    shape.insert(shape.begin(), static_cast<size_t>(rows));
    return {.shape = shape};
  }

  // These two return CFITSIO's status.
  int read_image(DataType dtype, size_t first, size_t count, std::byte* into) const {
    // Integers and quantised floats mark a missing value with a number, which must not pass for data.
    float float_nan = std::numeric_limits<float>::quiet_NaN();
    double double_nan = std::numeric_limits<double>::quiet_NaN();
    void* missing = nullptr;
    if (stores_integers() || is_compressed()) {
      if (dtype == DataType::float32) missing = &float_nan;
      if (dtype == DataType::float64) missing = &double_nan;
    }
    int any_missing = 0, status = 0;
    return fits_read_img(handle_.get(), cfitsio_type(dtype), static_cast<LONGLONG>(first) + 1,
                         static_cast<LONGLONG>(count), missing, into, &any_missing, &status);
  }

  int read_column(size_t per_row, size_t first, size_t count, std::byte* into) const {
    const auto read_as = [&](int type, void* missing, void* values) {
      int any_missing = 0, status = 0;
      return fits_read_col(handle_.get(), type, 1, static_cast<LONGLONG>(first / per_row) + 1,
                           static_cast<LONGLONG>(first % per_row) + 1, static_cast<LONGLONG>(count), missing,
                           values, &any_missing, &status);
    };
    double missing = std::numeric_limits<double>::quiet_NaN();
    if (column_type() != TLOGICAL) return read_as(TDOUBLE, &missing, into);
    std::vector<char> flags(count);
    char missing_flag = 0;
    const int status = read_as(TLOGICAL, &missing_flag, flags.data());
    std::ranges::copy(flags, reinterpret_cast<double*>(into));
    return status;
  }

  std::optional<FitsCopy> copy_;
  FitsHandle handle_;
  bool has_warned_ = false;
};

}  // namespace

std::unique_ptr<ArrayStore> open_fits_store(const std::filesystem::path& file) {
  return std::make_unique<FitsStore>(file);
}

}  // namespace aortc
