// The monochrome pixel formats of GenICam, and how their rows become the loop's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "formats/message.hpp"

namespace aortc::gvsp {

struct PixelFormat {
  enum class Packing { none, high_bits_first, low_bits_first };

  std::string_view name;
  uint32_t code;
  DataType dtype;
  Packing packing = Packing::none;
};

// The deepest come first, and of those the ones that need no unpacking.
inline constexpr PixelFormat kPixelFormats[] = {
    {"Mono16", 0x01100007, DataType::uint16},
    {"Mono14", 0x01100025, DataType::uint16},
    {"Mono12", 0x01100005, DataType::uint16},
    {"Mono12p", 0x010C0047, DataType::uint16, PixelFormat::Packing::low_bits_first},
    {"Mono12Packed", 0x010C0006, DataType::uint16, PixelFormat::Packing::high_bits_first},
    {"Mono10", 0x01100003, DataType::uint16},
    {"Mono8", 0x01080001, DataType::uint8},
};

// Both return null for any other format.
const PixelFormat* pixel_format_coded(uint32_t code) noexcept;
const PixelFormat* pixel_format_named(std::string_view name) noexcept;

// An image as the camera sends it.
struct ImageLayout {
  const PixelFormat* format = nullptr;
  uint32_t width = 0, height = 0;
  uint32_t padding_bytes = 0;  // after each row

  // The other members but header() need this to be true.
  bool is_usable(size_t most_bytes) const noexcept;
  // Whether the camera's bytes are already those that the loop takes.
  bool is_plain() const noexcept {
    return format->packing == PixelFormat::Packing::none && padding_bytes == 0;
  }
  size_t row_bytes() const noexcept { return width * value_bytes(format->dtype); }
  size_t frame_bytes() const noexcept { return height * row_bytes(); }
  // How many of the camera's bytes hold so many rows, and the reverse.
  size_t sent_bytes(uint32_t rows) const noexcept;
  uint32_t whole_rows(size_t bytes) const noexcept;
  // That of the whole frame. An unknown format gives an unknown type.
  MessageHeader header() const noexcept;
  // Converts the rows from `first_row` up to `end_row`. Both pointers are to the start of the image.
  void unpack(const std::byte* sent, uint32_t first_row, uint32_t end_row, std::byte* frame) const noexcept;
};

}  // namespace aortc::gvsp
