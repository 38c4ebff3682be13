#include "telemetry/recording/growing_fits.hpp"

#include <endian.h>
#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <unistd.h>

#include <cstring>
#include <functional>
#include <system_error>

#include "formats/fits_handle.hpp"

namespace aortc {
namespace {

constexpr size_t kBlockBytes = 2880;
constexpr size_t kNameBytes = 16;
constexpr std::array kNameColumns{"KIND", "STATE", "CAUSE"};
constexpr std::array kNumberColumns{"ROW",        "SEQUENCE", "GENERATION", "FRAME",  "TIME_NS",   "UTC_NS",
                                    "LATENCY_NS", "MIRRORS",  "CLOSED",     "ABSENT", "OFFLOADED", "RAMP_NS"};

// The headers of a file with no rows.
std::vector<char> empty_file(const std::function<void(fitsfile*, int&)>& describe) {
  std::vector<char> bytes(4 * kBlockBytes);
  void* memory = bytes.data();
  size_t size = bytes.size();
  fitsfile* raw = nullptr;
  int status = 0;
  fits_create_memfile(&raw, &memory, &size, 0, nullptr, &status);
  FitsHandle handle(raw);
  describe(raw, status);
  LONGLONG data_start = 0;
  fits_get_hduaddrll(raw, nullptr, &data_start, nullptr, &status);
  check_fits(status, "", "cannot make a FITS header");
  handle.reset();
  bytes.resize(static_cast<size_t>(data_start));
  return bytes;
}

// FITS is big-endian, and shifts unsigned numbers into the signed range.
template <class Word>
void to_fits_order(std::span<const std::byte> from, std::byte* to, bool is_unsigned) {
  const auto shift = static_cast<Word>(Word{is_unsigned} << (8 * sizeof(Word) - 1));
  const size_t words = from.size() / sizeof(Word);
  const std::byte* source = from.data();
#pragma omp simd
  for (size_t at = 0; at < words; ++at) {
    Word word;
    std::memcpy(&word, source + at * sizeof word, sizeof word);
    word ^= shift;
    if constexpr (sizeof word == 2) word = static_cast<Word>(word << 8 | word >> 8);
    if constexpr (sizeof word == 4) word = htobe32(word);
    if constexpr (sizeof word == 8) word = htobe64(word);
    std::memcpy(to + at * sizeof word, &word, sizeof word);
  }
}

}  // namespace

GrowingFits::GrowingFits(const std::filesystem::path& file, DataType dtype,
                         const std::vector<size_t>& row_shape)
    : file_(file), dtype_(dtype), row_bytes_(value_bytes(dtype)) {
  std::vector<LONGLONG> lengths(row_shape.rbegin(), row_shape.rend());
  for (const size_t length : row_shape) row_bytes_ *= length;
  lengths.push_back(0);
  const auto describe = [&](fitsfile* handle, int& status) {
    fits_create_imgll(handle, fits_image_type(dtype), static_cast<int>(lengths.size()), lengths.data(),
                      &status);
  };
  create(empty_file(describe), fmt::format("NAXIS{}  = ", lengths.size()));
}

GrowingFits::GrowingFits(const std::filesystem::path& file)
    : file_(file), row_bytes_(kNameColumns.size() * kNameBytes + kNumberColumns.size() * sizeof(uint64_t)) {
  const auto describe = [](fitsfile* handle, int& status) {
    std::vector<char*> names, forms;
    const auto add = [&](const char* name, const char* form) {
      names.push_back(const_cast<char*>(name));
      forms.push_back(const_cast<char*>(form));
    };
    for (const char* name : kNameColumns) add(name, "16A");
    for (const char* name : kNumberColumns) add(name, "K");
    fits_create_tbl(handle, BINARY_TBL, 0, static_cast<int>(names.size()), names.data(), forms.data(),
                    nullptr, "STEPS", &status);
  };
  create(empty_file(describe), "NAXIS2  = ");
}

GrowingFits::~GrowingFits() { close(descriptor_); }

void GrowingFits::create(const std::vector<char>& header, std::string_view count_key) {
  count_offset_ = std::string_view(header.data(), header.size()).rfind(count_key) + count_key.size();
  data_offset_ = header.size();
  descriptor_ = open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
  try {
    write_at(0, std::as_bytes(std::span(header)));
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

void GrowingFits::append(std::span<const std::byte> values) {
  pending_.resize(pending_.size() + values.size());
  std::byte* to = std::span(pending_).last(values.size()).data();
  const bool is_unsigned = dtype_ == DataType::uint16 || dtype_ == DataType::uint32;
  switch (value_bytes(dtype_)) {
    case 2:
      return to_fits_order<uint16_t>(values, to, is_unsigned);
    case 4:
      return to_fits_order<uint32_t>(values, to, is_unsigned);
    case 8:
      return to_fits_order<uint64_t>(values, to, is_unsigned);
    default:
      std::copy_n(values.data(), values.size(), to);
  }
}

void GrowingFits::append(const Step& step) {
  for (const auto name :
       {kStepNames[static_cast<size_t>(step.kind)], name_of(step.state), name_of(step.cause)}) {
    std::array<char, kNameBytes> padded{};
    name.copy(padded.data(), padded.size());
    append(std::as_bytes(std::span(padded)));
  }
  const auto bits = [](int64_t number) { return static_cast<uint64_t>(number); };
  std::array<uint64_t, kNumberColumns.size()> numbers{
      step.row,           step.sequence,     step.generation,       step.frame,
      bits(step.time_ns), bits(step.utc_ns), bits(step.latency_ns), step.mirrors,
      step.closed,        step.absent,       step.offloaded,        bits(step.ramp_ns)};
  for (uint64_t& number : numbers) number = htobe64(number);
  append(std::as_bytes(std::span(numbers)));
}

// The file is as long as its header says before the rows go in, so a reader finds zeros at worst.
void GrowingFits::flush() {
  if (pending_.empty()) return;
  const size_t bytes = data_bytes_ + pending_.size();
  const size_t length = data_offset_ + (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;
  if (ftruncate(descriptor_, static_cast<off_t>(length)) != 0) fail();
  const std::string count = fmt::format("{:>20}", bytes / row_bytes_);
  write_at(count_offset_, std::as_bytes(std::span(count)));
  write_at(data_offset_ + data_bytes_, pending_);
  data_bytes_ = bytes;
  pending_.clear();
  write_behind();
}

// Without this, the kernel fills memory with the file's pages, and then stalls the writer to reclaim them.
// The advice starts the writing of dirty pages and frees clean ones, and waits for neither.
void GrowingFits::write_behind() {
  constexpr size_t kStrideBytes = 8 << 20;
  if (data_bytes_ - advised_bytes_ < kStrideBytes) return;
  advised_bytes_ = data_bytes_;
  posix_fadvise(descriptor_, 0, static_cast<off_t>(data_bytes_), POSIX_FADV_DONTNEED);
}

void GrowingFits::write_at(size_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno != EINTR) fail();
    const auto done = static_cast<size_t>(std::max<ssize_t>(written, 0));
    offset += done;
    bytes = bytes.subspan(done);
  }
}

void GrowingFits::fail() const {
  const int error = errno;
  throw std::system_error(error, std::generic_category(), printable(file_.string()));
}

}  // namespace aortc
