// Encodes a command as the bytes that a mirror's driver is sent, and decodes what the driver reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "formats/message.hpp"

namespace aortc {

// What a sink is sent for a command: float32 or drive counts, as a vector or an image.
struct WireFormat {
  DataType dtype = DataType::float32;
  uint32_t width = 0, height = 1;
  double scale = 1, zero = 0;    // of drive counts
  std::vector<uint32_t> pixels;  // of each actuator in an image; empty for a vector

  bool counts() const noexcept { return dtype != DataType::float32; }
  size_t values() const noexcept { return size_t{width} * height; }
  size_t actuators() const noexcept { return pixels.empty() ? values() : pixels.size(); }
  size_t bytes() const noexcept { return values() * value_bytes(dtype); }

  // Whether this value is finite, and its drive count fits the type.
  bool can_encode(float value) const noexcept;
  // can_encode() must hold for each value. `scratch` has bytes(), starts as zeros, and is for this format
  // alone.
  std::span<const std::byte> encode(std::span<const float> command,
                                    std::span<std::byte> scratch) const noexcept;
  // Decodes bytes() bytes, which may have any alignment. A value of `command` stays if it is sent as the same
  // count, or is not sent at all.
  void decode(std::span<const std::byte> sent, std::span<float> command) const noexcept;

  bool operator==(const WireFormat&) const = default;
};

}  // namespace aortc
