#include "transport/genicam/gvsp/pixel_format.hpp"

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"

namespace aortc::gvsp {
namespace {

using Packing = PixelFormat::Packing;

// A packed row of odd width ends within a byte, so lengths are counted in bits.
size_t sent_row_bits(const ImageLayout& layout) {
  const size_t pixel_bits =
      layout.format->packing == Packing::none ? 8 * value_bytes(layout.format->dtype) : 12;
  return layout.width * pixel_bits + size_t{8} * layout.padding_bytes;
}

template <Packing kPacking>
uint16_t first_of_pair(const uint8_t* bytes) {
  if (kPacking == Packing::high_bits_first) return static_cast<uint16_t>(bytes[0] << 4 | (bytes[1] & 15));
  return static_cast<uint16_t>(bytes[0] | (bytes[1] & 15) << 8);
}

// `bytes` begins at the middle byte of the three.
uint16_t second_of_pair(const uint8_t* bytes) { return static_cast<uint16_t>(bytes[1] << 4 | bytes[0] >> 4); }

template <Packing kPacking>
void unpack_row(const uint8_t* bytes, bool begins_in_pair, size_t pixels, std::byte* row) {
  const auto put = [&](uint16_t pixel) {
    std::memcpy(row, &pixel, sizeof pixel);
    row += sizeof pixel;
  };
  if (begins_in_pair) {
    put(second_of_pair(bytes));
    bytes += 2;
    --pixels;
  }
  for (; pixels >= 2; pixels -= 2, bytes += 3) {
    put(first_of_pair<kPacking>(bytes));
    put(second_of_pair(bytes + 1));
  }
  if (pixels == 1) put(first_of_pair<kPacking>(bytes));
}

}  // namespace

const PixelFormat* pixel_format_coded(uint32_t code) noexcept {
  const auto* found = std::ranges::find(kPixelFormats, code, &PixelFormat::code);
  return found != std::end(kPixelFormats) ? found : nullptr;
}

const PixelFormat* pixel_format_named(std::string_view name) noexcept {
  const auto* found = std::ranges::find(kPixelFormats, name, &PixelFormat::name);
  return found != std::end(kPixelFormats) ? found : nullptr;
}

bool ImageLayout::is_usable(size_t most_bytes) const noexcept {
  if (format == nullptr || width == 0 || height == 0 || height > kMaxFrameSide) return false;
  if (padding_bytes > 0 && sent_row_bits(*this) % 8 != 0) return false;
  return std::max(frame_bytes(), sent_bytes(height)) <= most_bytes;
}

size_t ImageLayout::sent_bytes(uint32_t rows) const noexcept { return (rows * sent_row_bits(*this) + 7) / 8; }

uint32_t ImageLayout::whole_rows(size_t bytes) const noexcept {
  return static_cast<uint32_t>(std::min<size_t>(8 * bytes / sent_row_bits(*this), height));
}

MessageHeader ImageLayout::header() const noexcept {
  return whole_array_header(format != nullptr ? format->dtype : DataType{}, width, height);
}

void ImageLayout::unpack(const std::byte* sent, uint32_t first_row, uint32_t end_row,
                         std::byte* frame) const noexcept {
  const size_t row_bits = sent_row_bits(*this);
  for (size_t row = first_row; row < end_row; ++row) {
    const auto* from = reinterpret_cast<const uint8_t*>(sent) + row * row_bits / 8;
    const bool begins_in_pair = row * row_bits % 8 != 0;
    std::byte* to = frame + row * row_bytes();
    if (format->packing == Packing::none) {
      std::memcpy(to, from, row_bytes());
    } else if (format->packing == Packing::high_bits_first) {
      unpack_row<Packing::high_bits_first>(from, begins_in_pair, width, to);
    } else {
      unpack_row<Packing::low_bits_first>(from, begins_in_pair, width, to);
    }
  }
}

}  // namespace aortc::gvsp
