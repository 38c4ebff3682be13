// Writes a Document as an AOT FITS file with CFITSIO, to a temporary file that is then renamed.
#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <limits>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/scratch_folder.hpp"
#include "formats/fits_handle.hpp"
#include "tools/export/aot_document.hpp"
#include "tools/export/aot_tables.hpp"

namespace aortc::aot {
namespace {

constexpr LONGLONG kNullInteger = -32768;

struct FitsType {
  DataType dtype;
  int bitpix, code;
};
constexpr FitsType kFitsTypes[] = {
    {DataType::uint8, BYTE_IMG, TBYTE},      {DataType::uint16, USHORT_IMG, TUSHORT},
    {DataType::int16, SHORT_IMG, TSHORT},    {DataType::uint32, ULONG_IMG, TUINT},
    {DataType::int32, LONG_IMG, TINT},       {DataType::float32, FLOAT_IMG, TFLOAT},
    {DataType::float64, DOUBLE_IMG, TDOUBLE}};

template <class T>
T cell_or(const Row& row, const Column& column, T null) {
  const auto found = row.find(column.name);
  return found == row.end() ? null : std::get<T>(found->second);
}

// Returns the column's TFORM. Only text has a repeat count, since aotpy would not recognise "1K" or "1D".
std::string form_of(const Column& column, const std::vector<Row>& rows) {
  if (column.format == Format::integer) return "K";
  if (column.format == Format::number) return "D";
  const bool is_list = column.format == Format::list;
  size_t longest = 0;
  for (const Row& row : rows)
    longest = std::max(
        longest, is_list ? cell_or(row, column, List{}).size : cell_or(row, column, std::string()).size());
  return is_list ? fmt::format("QD({})", longest) : fmt::format("{}A", std::max<size_t>(longest, 1));
}

class Draft {
 public:
  Draft(const std::filesystem::path& file, std::string name, const std::function<void()>& check_stop)
      : file_(file), name_(std::move(name)), check_stop_(check_stop) {
    fitsfile* handle = nullptr;
    fits_create_diskfile(&handle, literal_fits_name(file).c_str(), &status_);
    handle_.reset(handle);
    check();
  }

  ~Draft() {
    // Closing would otherwise fill the rest of an abandoned image with zeros.
    int status = 0;
    if (handle_ && in_image_) fits_modify_key_lng(handle_.get(), "NAXIS1", 0, nullptr, &status);
  }

  void write_header(const Document& document) {
    fits_create_img(handle_.get(), BYTE_IMG, 0, nullptr, &status_);
    // CFITSIO adds two comment lines on the FITS standard, but AOT allows only its own keywords here.
    for (int line = 0; line < 2; ++line) fits_delete_key(handle_.get(), "COMMENT", &status_);
    write_keyword("AOT-VERS", kVersion);
    for (const auto& [key, text] : document.keywords) write_keyword(key, text);
  }

  void write_table(const Table& table, const std::vector<Row>& rows) {
    fits_create_tbl(handle_.get(), BINARY_TBL, static_cast<LONGLONG>(rows.size()),
                    static_cast<int>(table.columns.size()),
                    Texts(table, [](const Column& column) { return column.name; }).pointers.data(),
                    Texts(table, [&](const Column& column) { return form_of(column, rows); }).pointers.data(),
                    Texts(table, [](const Column& column) { return column.unit; }).pointers.data(),
                    table.name.c_str(), &status_);
    for (size_t at = 0; at < table.columns.size(); ++at) {
      if (table.columns[at].format == Format::integer)
        fits_write_key_lng(handle_.get(), fmt::format("TNULL{}", at + 1).c_str(), kNullInteger, nullptr,
                           &status_);
    }
    for (size_t row = 0; row < rows.size(); ++row) {
      for (size_t at = 0; at < table.columns.size(); ++at)
        write_cell(rows[row], table.columns[at], static_cast<int>(at + 1), static_cast<LONGLONG>(row) + 1);
    }
    check();
  }

  void write_image(const Image& image) {
    const FitsType& type = *std::ranges::find(kFitsTypes, image.dtype, &FitsType::dtype);
    std::vector<LONGLONG> lengths(image.shape.rbegin(), image.shape.rend());
    fits_create_imgll(handle_.get(), type.bitpix, static_cast<int>(lengths.size()), lengths.data(), &status_);
    in_image_ = true;
    write_keyword("EXTNAME", image.name);
    if (!image.unit.empty()) write_keyword("BUNIT", image.unit);
    if (image.by_frame) write_keyword("TIME_UID", row_reference(kFrameTimes));
    LONGLONG next = 1;
    image.produce([&](std::span<std::byte> piece) {
      const auto count = static_cast<LONGLONG>(piece.size() / value_bytes(image.dtype));
      fits_write_img(handle_.get(), type.code, next, count, piece.data(), &status_);
      next += count;
      check();
    });
  }

  void close() {
    LONGLONG end_bytes = 0;
    fits_get_hduaddrll(handle_.get(), nullptr, nullptr, &end_bytes, &status_);
    fits_close_file(handle_.release(), &status_);
    // CFITSIO does not report a failure of its last write.
    if (status_ == 0 && std::cmp_less(file_size(file_), end_bytes)) status_ = WRITE_ERROR;
    check();
  }

 private:
  // One string for each column, as the array of pointers that CFITSIO takes.
  struct Texts {
    Texts(const Table& table, const auto& text_of) {
      for (const Column& column : table.columns) texts.push_back(text_of(column));
      for (std::string& text : texts) pointers.push_back(text.data());
    }
    std::vector<std::string> texts;
    std::vector<char*> pointers;
  };

  // After a failure CFITSIO does nothing more, so one check serves several calls.
  void check() const {
    if (status_ != 0) {
      std::array<char, FLEN_STATUS> reason{};
      fits_get_errstatus(status_, reason.data());
      throw std::runtime_error(
          fmt::format("{}: cannot write the file ({}); is the disk full?", printable(name_), reason.data()));
    }
    check_stop_();
  }

  void write_keyword(const std::string& key, std::string text) {
    std::ranges::replace_if(
        text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    fits_write_key_longstr(handle_.get(), key.c_str(), text.c_str(), nullptr, &status_);
    check();
  }

  void write_cell(const Row& row, const Column& column, int column_number, LONGLONG row_number) {
    const auto put = [&](int type, void* value) {
      fits_write_col(handle_.get(), type, column_number, row_number, 1, 1, value, &status_);
    };
    if (column.format == Format::text) {
      std::string text = cell_or(row, column, std::string());
      char* pointer = text.data();
      put(TSTRING, static_cast<void*>(&pointer));
    } else if (column.format == Format::integer) {
      LONGLONG value = cell_or<int64_t>(row, column, kNullInteger);
      put(TLONGLONG, &value);
    } else if (column.format == Format::number) {
      double value = cell_or(row, column, std::numeric_limits<double>::quiet_NaN());
      put(TDOUBLE, &value);
    } else if (const List list = cell_or(row, column, List{}); list.size > 0) {
      write_list(list, column_number, row_number);
    }
  }

  void write_list(const List& list, int column, LONGLONG row) {
    // Writing the last value first reserves the whole list on the heap, so that pieces can fill it.
    const auto size = static_cast<LONGLONG>(list.size);
    double last = 0;
    LONGLONG heap_offset = 0;
    fits_write_col(handle_.get(), TDOUBLE, column, row, size, 1, &last, &status_);
    fits_read_descriptll(handle_.get(), column, row, nullptr, &heap_offset, &status_);
    LONGLONG next = 1;
    list.produce([&](std::span<std::byte> piece) {
      const auto count = static_cast<LONGLONG>(piece.size() / sizeof(double));
      fits_write_col(handle_.get(), TDOUBLE, column, row, next, count, piece.data(), &status_);
      // CFITSIO cuts the list's length to the end of each write, so the full length is restored.
      fits_write_descript(handle_.get(), column, row, size, heap_offset, &status_);
      next += count;
      check();
    });
  }

  std::filesystem::path file_;
  std::string name_;
  const std::function<void()>& check_stop_;
  FitsHandle handle_;
  int status_ = 0;
  bool in_image_ = false;
};

void publish(const std::filesystem::path& draft, const std::filesystem::path& file, bool may_replace) {
  const Descriptor written(open(draft.c_str(), O_RDONLY | O_CLOEXEC));
  if (fsync(written.get()) == 0) {
    if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, file.c_str(), may_replace ? 0 : RENAME_NOREPLACE) == 0)
      return;
    // NFS lacks that flag, but a link cannot replace a file either.
    if (errno == EINVAL && link(draft.c_str(), file.c_str()) == 0) return;
  }
  const int error = errno;
  if (!may_replace) require_new_file(file);
  throw std::system_error(error, std::generic_category(),
                          printable(file.string()) + ": cannot write the file");
}

std::filesystem::path folder_of(const std::filesystem::path& file) {
  return file.has_parent_path() ? file.parent_path() : ".";
}

}  // namespace

void require_new_file(const std::filesystem::path& file) {
  std::error_code ignored;
  if (exists(symlink_status(file, ignored)))
    throw InputError(file.string(), {},
                     "the file exists already; choose another name, or replace it with --force");
}

void write(const Document& document, const std::filesystem::path& file, bool may_replace,
           const std::function<void()>& check_stop) {
  const ScratchFolder scratch(folder_of(file));
  const std::filesystem::path draft_file = scratch.path() / "unfinished";
  Draft draft(draft_file, file.string(), check_stop);
  draft.write_header(document);
  for (const Table& table : tables()) {
    const auto rows = document.rows.find(table.name);
    if (rows != document.rows.end()) {
      draft.write_table(table, rows->second);
    } else if (table.mandatory) {
      draft.write_table(table, {});
    }
  }
  for (const Image& image : document.images) draft.write_image(image);
  draft.close();
  publish(draft_file, file, may_replace);
}

}  // namespace aortc::aot
