#include "transport/genicam/gvsp/packet.hpp"

namespace aortc::gvsp {
namespace {

// All numbers in a packet's head are big-endian.
struct Field {
  size_t at, bytes;

  template <class Number = uint32_t>
  Number in(std::span<const std::byte> packet) const {
    Number number = 0;
    for (const std::byte next : packet.subspan(at, bytes))
      number = number << 8 | std::to_integer<Number>(next);
    return number;
  }
  void put(std::span<std::byte> packet, uint64_t number) const {
    for (size_t left = bytes; left-- > 0; number >>= 8) packet[at + left] = static_cast<std::byte>(number);
  }
};

constexpr Field kStatus{0, 2}, kBlockId{2, 2}, kContent{4, 1}, kPacketId{5, 3};
constexpr Field kExtendedBlockId{8, 8}, kExtendedPacketId{16, 4};
constexpr uint32_t kErrorBit = 0x8000, kExtendedBit = 0x80;

constexpr Field kPayloadType{2, 2}, kTicks{4, 8}, kPixelCode{12, 4}, kWidth{16, 4}, kHeight{20, 4},
    kRowPadding{32, 2};
constexpr uint32_t kImage = 1, kChunksFollowBit = 0x4000;

}  // namespace

std::optional<PacketHeader> PacketHeader::parse(std::span<const std::byte> packet) noexcept {
  if (packet.size() < kStandardHeaderBytes) return std::nullopt;
  const uint32_t content = kContent.in(packet);
  PacketHeader header{.content = static_cast<Content>(content & ~kExtendedBit),
                      .is_extended = (content & kExtendedBit) != 0,
                      .reports_error = (kStatus.in(packet)&kErrorBit) != 0};
  if (packet.size() < header.size()) return std::nullopt;
  header.block_id = (header.is_extended ? kExtendedBlockId : kBlockId).in<uint64_t>(packet);
  header.packet_id = (header.is_extended ? kExtendedPacketId : kPacketId).in(packet);
  return header;
}

std::array<std::byte, kStandardHeaderBytes> PacketHeader::bytes() const noexcept {
  std::array<std::byte, kStandardHeaderBytes> packet{};
  kBlockId.put(packet, block_id);
  kContent.put(packet, static_cast<uint8_t>(content));
  kPacketId.put(packet, packet_id);
  return packet;
}

Leader Leader::parse(std::span<const std::byte> body) noexcept {
  if (body.size() < kLeaderBytes || (kPayloadType.in(body) & ~kChunksFollowBit) != kImage) return {};
  return {.ticks = kTicks.in<uint64_t>(body),
          .layout = {pixel_format_coded(kPixelCode.in(body)), kWidth.in(body), kHeight.in(body),
                     kRowPadding.in(body)}};
}

std::array<std::byte, kLeaderBytes> Leader::bytes() const noexcept {
  std::array<std::byte, kLeaderBytes> body{};
  kPayloadType.put(body, kImage);
  kTicks.put(body, ticks);
  kPixelCode.put(body, layout.format->code);
  kWidth.put(body, layout.width);
  kHeight.put(body, layout.height);
  kRowPadding.put(body, layout.padding_bytes);
  return body;
}

}  // namespace aortc::gvsp
