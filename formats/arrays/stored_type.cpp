#include "formats/arrays/stored_type.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace aortc {
namespace {

// IEEE 754's binary16.
struct Half {
  explicit operator float() const {
    const int exponent = bits >> 10 & 31;
    const int fraction = bits & 1023;
    const float special = fraction == 0 ? INFINITY : NAN;
    const float size = exponent == 31  ? special
                       : exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                       : std::ldexp(static_cast<float>(fraction + 1024), exponent - 25);
    return bits >> 15 != 0 ? -size : size;
  }
  uint16_t bits;
};

template <class Stored, class Given>
void decode_as(std::span<const std::byte> stored, bool swapped, std::byte* into) {
  for (size_t at = 0; at < stored.size() / sizeof(Stored); ++at) {
    std::array<std::byte, sizeof(Stored)> bytes{};
    std::memcpy(bytes.data(), &stored[at * sizeof(Stored)], sizeof(Stored));
    if (swapped) std::ranges::reverse(bytes);
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number here, and keeps its sign.
    const auto value = static_cast<Given>(std::bit_cast<Stored>(bytes));
    std::memcpy(into + at * sizeof value, &value, sizeof value);
  }
}

struct Decoder {
  StoredType::Kind kind;
  size_t bytes;
  DataType dtype;
  void (*decode)(std::span<const std::byte>, bool, std::byte*);
};

const Decoder* decoder_for(const StoredType& type) {
  using enum StoredType::Kind;
  static constexpr std::array<Decoder, 11> kDecoders{{
      {unsigned_integer, 1, DataType::uint8, decode_as<uint8_t, uint8_t>},
      {unsigned_integer, 2, DataType::uint16, decode_as<uint16_t, uint16_t>},
      {unsigned_integer, 4, DataType::uint32, decode_as<uint32_t, uint32_t>},
      {unsigned_integer, 8, DataType::float64, decode_as<uint64_t, double>},
      {signed_integer, 1, DataType::int16, decode_as<int8_t, int16_t>},
      {signed_integer, 2, DataType::int16, decode_as<int16_t, int16_t>},
      {signed_integer, 4, DataType::int32, decode_as<int32_t, int32_t>},
      {signed_integer, 8, DataType::float64, decode_as<int64_t, double>},
      {floating, 2, DataType::float32, decode_as<Half, float>},
      {floating, 4, DataType::float32, decode_as<float, float>},
      {floating, 8, DataType::float64, decode_as<double, double>},
  }};
  for (const Decoder& decoder : kDecoders) {
    if (decoder.kind == type.kind && decoder.bytes == type.bytes) return &decoder;
  }
  return nullptr;
}

}  // namespace

bool StoredType::is_known() const { return decoder_for(*this) != nullptr; }

DataType StoredType::dtype() const { return is_known() ? decoder_for(*this)->dtype : DataType::float64; }

void StoredType::decode(std::span<const std::byte> stored, std::span<std::byte> into) const {
  decoder_for(*this)->decode(stored, is_big_endian, into.data());
}

std::vector<std::byte> StoredType::decoded(std::span<const std::byte> stored) const {
  std::vector<std::byte> values(stored.size() / bytes * value_bytes(dtype()));
  decode(stored, values);
  return values;
}

std::vector<std::byte> in_row_major_order(std::span<const std::byte> values, const ArrayShape& shape) {
  const size_t count = value_count(shape);
  const size_t bytes = values.size() / count;
  std::vector<std::byte> reordered(values.size());
  for (size_t stored = 0; stored < count; ++stored) {
    size_t position = 0;
    for (size_t rest = stored; const size_t length : shape) {
      position = position * length + rest % length;
      rest /= length;
    }
    std::memcpy(&reordered[position * bytes], &values[stored * bytes], bytes);
  }
  return reordered;
}

}  // namespace aortc
