// The header before every frame, command and array on the wire: see docs/messages.md.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace aortc {

// ImageStreamIO's codes.
enum class DataType : uint16_t {
  uint8 = 1,
  uint16 = 3,
  int16 = 4,
  uint32 = 5,
  int32 = 6,
  float32 = 9,
  float64 = 10,
};

enum class LoopState : uint16_t { open = 0, closed = 1, fault = 2, hold = 3 };

inline constexpr std::array<char, 4> kMagic{'A', 'O', 'R', '1'};
inline constexpr uint32_t kFlagOwnClock = 1;

struct MessageHeader {
  std::array<char, 4> magic = kMagic;
  DataType dtype = DataType::float32;
  LoopState state = LoopState::open;
  uint32_t width = 0;
  uint32_t height = 0;
  uint32_t first_row = 0;
  uint32_t rows = 0;
  uint64_t frame = 0;
  int64_t time_ns = 0;
  uint64_t generation = 0;
  uint64_t sequence = 0;
  uint32_t run = 0;
  uint32_t flags = 0;
};
static_assert(sizeof(MessageHeader) == 64 && offsetof(MessageHeader, frame) == 24);
static_assert(std::endian::native == std::endian::little,
              "headers and values are sent as they lie in memory");

// The header of a message that holds a whole array.
constexpr MessageHeader whole_array_header(DataType dtype, uint32_t width, uint32_t height) {
  return {.dtype = dtype, .width = width, .height = height, .rows = height};
}

// Calls `action` with a zero of the C++ type behind `dtype`, or does nothing for an unknown code.
template <class Action>
constexpr void with_value_type(DataType dtype, Action&& action) {
  switch (dtype) {
    case DataType::uint8:
      return action(uint8_t{});
    case DataType::uint16:
      return action(uint16_t{});
    case DataType::int16:
      return action(int16_t{});
    case DataType::uint32:
      return action(uint32_t{});
    case DataType::int32:
      return action(int32_t{});
    case DataType::float32:
      return action(float{});
    case DataType::float64:
      return action(double{});
  }
}

// Returns 0 for an unknown code.
constexpr size_t value_bytes(DataType dtype) {
  size_t bytes = 0;
  with_value_type(dtype, [&](auto value) { bytes = sizeof value; });
  return bytes;
}

constexpr size_t array_bytes(const MessageHeader& shape) {
  return size_t{shape.width} * shape.height * value_bytes(shape.dtype);
}

std::string_view name_of(DataType dtype);
std::string_view name_of(LoopState state);
std::optional<DataType> data_type_named(std::string_view name);
// "5 x 3 uint16", or "5 x 3 of dtype 77" for an unknown code.
std::string shape_text(uint32_t width, uint32_t height, DataType dtype);

}  // namespace aortc
