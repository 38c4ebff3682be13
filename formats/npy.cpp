#include "formats/npy.hpp"

#include <spdlog/fmt/fmt.h>

#include <array>
#include <bit>
#include <cfloat>
#include <charconv>
#include <cstring>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"

namespace aortc {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kMaxNpyHeaderBytes = 65'536;
constexpr size_t kMaxNpyValues = size_t{1} << 31;

template <class T>
float decode_as(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<float>(value);
}

using Decoder = float (*)(const char*);

Decoder decoder_for(std::string_view type) {
  const std::map<std::string_view, Decoder> decoders{
      {"f4", decode_as<float>},    {"f8", decode_as<double>},  {"b1", decode_as<uint8_t>},
      {"i1", decode_as<int8_t>},   {"i2", decode_as<int16_t>}, {"i4", decode_as<int32_t>},
      {"i8", decode_as<int64_t>},  {"u1", decode_as<uint8_t>}, {"u2", decode_as<uint16_t>},
      {"u4", decode_as<uint32_t>}, {"u8", decode_as<uint64_t>}};
  const auto found = decoders.find(type);
  return found == decoders.end() ? nullptr : found->second;
}

class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& file) : file_(file), stream_(file, std::ios::binary) {
    const auto version = static_cast<uint8_t>(take(kNpyMagic.size() + 2)[kNpyMagic.size()]);
    if (version < 1 || version > 3) refuse(fmt::format("found .npy version {}, expected 1 to 3", version));
    size_t length = 0;
    for (size_t shift = 0; const char byte : take(version == 1 ? 2 : 4)) {
      length |= size_t{static_cast<uint8_t>(byte)} << shift;
      shift += 8;
    }
    if (length > kMaxNpyHeaderBytes)
      refuse(fmt::format("found a header of {} bytes, expected at most {}", length, kMaxNpyHeaderBytes));
    header_ = take(length);
    parse_type();
    parse_shape();
  }

  Array read() {
    const std::string_view order = field("fortran_order", ",}");
    if (order != "True" && order != "False") refuse_header();
    const size_t bytes = file_size(file_) - static_cast<size_t>(stream_.tellg());
    if (bytes < count_ * value_bytes_) {
      refuse(fmt::format("found {} bytes of values, expected {} for shape {}", bytes, count_ * value_bytes_,
                         shape_text(shape_)));
    }
    std::string stored = take(count_ * value_bytes_);
    std::vector<float> values(count_);
    for (size_t at = 0; at < count_; ++at) {
      char* value = &stored[at * value_bytes_];
      if (swapped_) std::reverse(value, value + value_bytes_);
      values[order == "True" ? position_in_rows(at) : at] = decode_(value);
    }
    if (const size_t bad = first_outside(values, -FLT_MAX, FLT_MAX); bad < count_) {
      refuse(fmt::format("found {} at index {}, expected a finite number within float32's range", values[bad],
                         index_text(shape_, bad)));
    }
    return Array::from(shape_, std::move(values), file_.string());
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    throw InputError(file_.string(), "", problem);
  }
  [[noreturn]] void refuse_header() const {
    refuse(fmt::format("found the header {}, expected descr, fortran_order and shape", excerpt(header_)));
  }

  std::string take(size_t bytes) {
    std::string taken(bytes, '\0');
    if (!stream_.read(taken.data(), static_cast<std::streamsize>(bytes)))
      refuse("found the file cut short, expected a whole .npy file");
    return taken;
  }

  // The header is a Python dict. Gives a key's value, up to one of `ends` and without quotes or brackets.
  std::string_view field(std::string_view key, const char* ends) const {
    const size_t colon = header_.find(':', header_.find(key));
    const size_t end = header_.find_first_of(ends, colon);
    if (end == std::string::npos) refuse_header();
    return trimmed(std::string_view(header_).substr(colon + 1, end - colon - 1), " '\"(");
  }

  void parse_type() {
    const std::string_view type = field("descr", ",}");
    if (type.find_first_of("<>|") == 0) decode_ = decoder_for(type.substr(1));
    if (decode_ == nullptr)
      refuse(fmt::format("found dtype {}, expected float32, float64, integers or booleans", excerpt(type)));
    value_bytes_ = static_cast<size_t>(type[2] - '0');
    swapped_ = (type[0] == '>') != (std::endian::native == std::endian::big);
  }

  void parse_shape() {
    const std::string_view lengths = field("shape", ")");
    for (const std::string_view part : split(trimmed(lengths, ", "), ',')) {
      const std::string_view digits = trimmed(part, " L");  // Python 2 wrote 12L
      size_t length = 0;
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), length).ptr;
      if (end != digits.data() + digits.size() || length == 0 || length > kMaxNpyValues / count_) {
        refuse(fmt::format("found the shape {}, expected an array of 1 to {} values", excerpt(lengths),
                           kMaxNpyValues));
      }
      shape_.push_back(length);
      count_ *= length;
    }
    if (shape_.empty() || shape_.size() > 8)
      refuse(fmt::format("found {} axes, expected 1 to 8", shape_.size()));
  }

  // Converts a position in Fortran order (first axis fastest) to one in C order.
  size_t position_in_rows(size_t stored) const {
    size_t position = 0;
    for (const size_t length : shape_) {
      position = position * length + stored % length;
      stored /= length;
    }
    return position;
  }

  const std::filesystem::path file_;
  std::ifstream stream_;
  std::string header_;
  Decoder decode_ = nullptr;
  size_t value_bytes_ = 0;
  bool swapped_ = false;
  std::vector<size_t> shape_;
  size_t count_ = 1;
};

}  // namespace

bool is_npy(const std::filesystem::path& file) {
  require_regular_file(file);
  std::array<char, kNpyMagic.size()> start{};
  std::ifstream(file, std::ios::binary).read(start.data(), start.size());
  return std::string_view(start.data(), start.size()) == kNpyMagic;
}

Array read_npy(const std::filesystem::path& file) { return NpyReader(file).read(); }

}  // namespace aortc
