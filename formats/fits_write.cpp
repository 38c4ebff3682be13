// Implements FitsWriter and write_fits() of fits.hpp with CFITSIO.
#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "base/disk_array.hpp"
#include "formats/fits.hpp"
#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code flush_to_disk(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return last_error();
  const std::error_code error = fsync(descriptor) == 0 ? std::error_code{} : last_error();
  close(descriptor);
  return error;
}

void write_card(fitsfile* handle, const FitsCard& card, int& status) {
  const char* key = card.key.c_str();
  const char* comment = card.comment.c_str();
  if (const auto* whole = std::get_if<int64_t>(&card.value)) {
    fits_write_key_lng(handle, key, *whole, comment, &status);
  } else if (const auto* number = std::get_if<double>(&card.value)) {
    constexpr int kSignificantDigits = -9;  // the sign asks for the shortest form
    std::isfinite(*number) ? fits_write_key_dbl(handle, key, *number, kSignificantDigits, comment, &status)
                           : fits_write_key_null(handle, key, comment, &status);
  } else {
    std::string text = std::get<std::string>(card.value);
    std::ranges::replace_if(
        text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
    fits_write_key_longstr(handle, key, text.c_str(), comment, &status);
  }
}

}  // namespace

struct FitsWriter::File {
  std::filesystem::path target;
  std::filesystem::path scratch;  // a new directory beside the target: CFITSIO cannot take over a file
  FitsHandle handle;
  size_t count = 0;
  size_t written = 0;

  std::filesystem::path draft() const { return scratch / "image.fits"; }

  void check(std::error_code error) const {
    if (error) throw InputError(target.string(), {}, "cannot write the file: " + error.message());
  }
  void check(int status) const {
    if (status != 0) check_fits(status, target.string(), "cannot write the file");
  }

  ~File() {
    if (handle) {
      // Closing would otherwise fill the rest of an abandoned image with zeros.
      int status = 0;
      fits_modify_key_lng(handle.get(), "NAXIS1", 0, nullptr, &status);
      handle.reset();
    }
    std::error_code ignored;
    if (!scratch.empty()) remove_all(scratch, ignored);
  }
};

FitsWriter::FitsWriter(const std::filesystem::path& file, std::span<const size_t> shape,
                       const FitsCards& cards)
    : file_(std::make_unique<File>()) {
  file_->target = file;
  file_->count = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies{});
  std::error_code ignored;
  if (!file.has_filename() || (exists(file, ignored) && !is_regular_file(file, ignored))) {
    throw InputError(file.string(), {},
                     "found a directory, pipe or device, expected a file name to write to");
  }
  std::string scratch = (file.parent_path() / ".aortc-XXXXXX").string();
  if (mkdtemp(scratch.data()) == nullptr) file_->check(last_error());
  file_->scratch = scratch;

  int status = 0;
  fitsfile* handle = nullptr;
  fits_create_diskfile(&handle, literal_fits_name(file_->draft()).c_str(), &status);
  file_->handle.reset(handle);
  file_->check(status);
  std::vector<LONGLONG> lengths(shape.rbegin(), shape.rend());
  fits_create_imgll(handle, FLOAT_IMG, static_cast<int>(lengths.size()), lengths.data(), &status);
  for (const FitsCard& card : cards) write_card(handle, card, status);
  file_->check(status);
}

FitsWriter::~FitsWriter() = default;

void FitsWriter::append(std::span<const float> values) {
  if (values.size() > file_->count - file_->written) {
    throw InputError(file_->target.string(), {},
                     fmt::format("found more values than the {} of its shape", file_->count));
  }
  // CFITSIO gets a copy, because it may swap bytes in its input while the loop reads the same matrix.
  constexpr size_t kCopiedValues = 1 << 16;
  std::vector<float> chunk;
  for (; !values.empty(); values = values.subspan(chunk.size())) {
    const std::span<const float> part = values.first(std::min(kCopiedValues, values.size()));
    chunk.assign(part.begin(), part.end());
    int status = 0;
    fits_write_img(file_->handle.get(), TFLOAT, static_cast<LONGLONG>(file_->written) + 1,
                   static_cast<LONGLONG>(chunk.size()), chunk.data(), &status);
    file_->check(status);
    file_->written += chunk.size();
  }
}

void FitsWriter::commit() {
  if (file_->written != file_->count) {
    throw InputError(file_->target.string(), {},
                     fmt::format("found {} values to write, expected {}", file_->written, file_->count));
  }
  int status = 0;
  fits_close_file(file_->handle.release(), &status);
  file_->check(status);
  file_->check(flush_to_disk(file_->draft()));
  std::error_code error;
  rename(file_->draft(), file_->target, error);
  file_->check(error);
  remove(std::exchange(file_->scratch, {}), error);
}

void write_fits(const std::filesystem::path& file, const Array& array, const FitsCards& cards) {
  FitsWriter writer(file, array.shape, cards);
  for_each_piece(array, [&](size_t, std::span<const float> piece) { writer.append(piece); });
  writer.commit();
}

}  // namespace aortc
