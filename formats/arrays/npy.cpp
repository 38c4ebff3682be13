#include "formats/arrays/npy.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <charconv>

#include "base/array.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {

NpyArray::NpyArray(std::string origin, size_t size_bytes, ReadBytes read_bytes)
    : origin_(std::move(origin)), size_bytes_(size_bytes), read_bytes_(std::move(read_bytes)) {
  constexpr size_t kMostHeaderBytes = 65'536;
  if (take(kNpyMagic.size()) != kNpyMagic) refuse("found no .npy header, expected one");
  const auto version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3) refuse(fmt::format("found .npy version {}, expected 1 to 3", version));
  size_t length = 0;
  for (size_t shift = 0; const char byte : take(version == 1 ? 2 : 4)) {
    length |= size_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  if (length > kMostHeaderBytes)
    refuse(fmt::format("found a header of {} bytes, expected at most {}", length, kMostHeaderBytes));
  header_ = take(length);
  parse_type();
  parse_shape();
  const std::string_view order = field("fortran_order", ",}");
  if (order != "True" && order != "False") refuse_header();
  is_column_major_ = order == "True";
}

StoredArray NpyArray::description() const {
  StoredArray array{.shape = shape_, .dtype = type_.dtype()};
  if (is_column_major_ && shape_.size() == 2) array.column_values = shape_[0];
  if (!type_.is_known()) {
    array.obstacle =
        fmt::format("found dtype {}, expected floats, integers or booleans", excerpt(field("descr", ",}")));
  }
  return array;
}

void NpyArray::require_all_values() const {
  const size_t found = size_bytes_ - header_bytes_;
  if (const size_t wanted = value_count(shape_) * type_.bytes; found < wanted)
    refuse(
        fmt::format("found {} bytes of values, expected {} for shape {}", found, wanted, shape_text(shape_)));
}

void NpyArray::read_as_stored(size_t first, std::span<std::byte> into) {
  std::vector<std::byte> stored(into.size() / value_bytes(type_.dtype()) * type_.bytes);
  read_bytes_(header_bytes_ + first * type_.bytes, stored);
  type_.decode(stored, into);
}

void NpyArray::read(size_t first, std::span<std::byte> into) {
  if (!is_column_major_) return read_as_stored(first, into);
  const size_t given_bytes = value_bytes(type_.dtype());
  if (reordered_.empty()) {
    require_memory(2 * value_count(shape_) * type_.bytes);
    std::vector<std::byte> stored(value_count(shape_) * type_.bytes);
    read_bytes_(header_bytes_, stored);
    reordered_ = in_row_major_order(stored, shape_);
  }
  type_.decode(std::span(reordered_).subspan(first * type_.bytes, into.size() / given_bytes * type_.bytes),
               into);
}

void NpyArray::refuse(const std::string& problem) const { throw InputError(origin_, {}, problem); }

void NpyArray::refuse_header() const {
  refuse(fmt::format("found the header {}, expected descr, fortran_order and shape", excerpt(header_)));
}

std::string NpyArray::take(size_t bytes) {
  if (bytes > size_bytes_ - header_bytes_) refuse("found the file cut short, expected a whole .npy file");
  std::string taken(bytes, '\0');
  read_bytes_(header_bytes_, std::as_writable_bytes(std::span(taken)));
  header_bytes_ += bytes;
  return taken;
}

// The header is a Python dict. Gives a key's value, up to one of `ends` and without quotes or brackets.
std::string_view NpyArray::field(std::string_view key, const char* ends) const {
  const size_t colon = header_.find(':', header_.find(key));
  const size_t end = header_.find_first_of(ends, colon);
  if (end == std::string::npos) refuse_header();
  return trimmed(std::string_view(header_).substr(colon + 1, end - colon - 1), " '\"(");
}

void NpyArray::parse_type() {
  using enum StoredType::Kind;
  const std::string_view type = field("descr", ",}");
  if (type.size() != 3 || type.find_first_of("<>|") != 0 || type.find_first_of("biuf") != 1) return;
  type_ = {.kind = type[1] == 'f'   ? floating
                   : type[1] == 'i' ? signed_integer
                                    : unsigned_integer,
           .bytes = static_cast<size_t>(type[2] - '0'),
           .is_big_endian = type[0] == '>'};
}

void NpyArray::parse_shape() {
  const std::string_view lengths = trimmed(field("shape", ")"), ", ");
  if (lengths.empty()) return;  // a single number
  for (const std::string_view part : split(lengths, ',')) {
    const std::string_view digits = trimmed(part, " L");  // Python 2 wrote 12L
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, shape_.emplace_back());
    if (error != std::errc{} || stop != end)
      refuse(fmt::format("found the shape {}, expected whole numbers", excerpt(lengths)));
  }
}

}  // namespace aortc
