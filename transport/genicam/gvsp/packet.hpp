// The packets of GVSP, the stream protocol of GigE Vision. A frame is a leader, numbered payloads and a
// trailer.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "transport/genicam/gvsp/pixel_format.hpp"

namespace aortc::gvsp {

inline constexpr size_t kIpAndUdpBytes = 28;  // a camera's packet size includes them
inline constexpr size_t kStandardHeaderBytes = 8, kExtendedHeaderBytes = 20;
inline constexpr size_t kLeaderBytes = 36;            // after the header
inline constexpr uint64_t kStandardBlockIds = 65535;  // they count from 1

struct PacketHeader {
  enum class Content : uint8_t { leader = 1, trailer = 2, payload = 3 };

  static std::optional<PacketHeader> parse(std::span<const std::byte> packet) noexcept;
  // Only for standard ids.
  std::array<std::byte, kStandardHeaderBytes> bytes() const noexcept;
  size_t size() const noexcept { return is_extended ? kExtendedHeaderBytes : kStandardHeaderBytes; }

  Content content = Content::payload;
  uint64_t block_id = 0;
  uint32_t packet_id = 0;
  bool is_extended = false;
  bool reports_error = false;
};

struct Leader {
  // The layout is not usable if the bytes are too few, or describe anything but an image.
  static Leader parse(std::span<const std::byte> body) noexcept;
  std::array<std::byte, kLeaderBytes> bytes() const noexcept;

  uint64_t ticks = 0;  // of the camera's clock
  ImageLayout layout;
};

}  // namespace aortc::gvsp
