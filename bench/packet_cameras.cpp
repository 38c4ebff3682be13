#include "bench/packet_cameras.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/socket.h>

#include "base/error.hpp"
#include "transport/genicam/gvsp/packet_source.hpp"

namespace aortc::bench {
namespace {

constexpr size_t kJumboPayloadBytes = 8000, kLargestPayloadBytes = 65000;

class PacketPorts final : public PeerPorts {
 public:
  PacketPorts(const SharedArray<std::atomic<uint16_t>>& ports, std::unique_ptr<PeerPorts> mirror)
      : ports_(ports), mirror_(std::move(mirror)) {}

  bool poll_cameras() override {
    for (size_t sensor = 0; sensor < ports_.size(); ++sensor) {
      if (ports_[sensor] == 0) return false;
    }
    return true;
  }

  // The trailer follows the last slice at once, as it does from a camera.
  bool send(size_t sensor, const MessageHeader& slice, std::span<const std::byte> values) override {
    using enum gvsp::PacketHeader::Content;
    const uint64_t block_id = slice.frame % gvsp::kStandardBlockIds + 1;
    if (slice.first_row == 0) {
      const gvsp::Leader image{static_cast<uint64_t>(slice.time_ns),
                               {gvsp::pixel_format_named("Mono16"), slice.width, slice.height}};
      send_packet(sensor, {leader, block_id, 0}, image.bytes());
    }
    const uint32_t packet_id = slice.first_row / slice.rows + 1;
    send_packet(sensor, {payload, block_id, packet_id}, values);
    if (slice.first_row + slice.rows == slice.height)
      send_packet(sensor, {trailer, block_id, packet_id + 1}, {});
    return true;
  }

  // Block ids count from 1, and the schedule's frames from 0.
  std::optional<Arrival> receive(std::span<float> values, int64_t wait_ns) override {
    std::optional<Arrival> arrival = mirror_->receive(values, wait_ns);
    if (arrival && (arrival->header.flags & kFlagOwnClock) == 0) --arrival->header.frame;
    return arrival;
  }

 private:
  void send_packet(size_t sensor, const gvsp::PacketHeader& header, std::span<const std::byte> body) {
    auto head = header.bytes();
    std::array<iovec, 2> parts{
        {{head.data(), head.size()}, {const_cast<std::byte*>(body.data()), body.size()}}};
    sockaddr_in loop{
        .sin_family = AF_INET, .sin_port = htons(ports_[sensor]), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const msghdr message{
        .msg_name = &loop, .msg_namelen = sizeof loop, .msg_iov = parts.data(), .msg_iovlen = parts.size()};
    if (sendmsg(socket_.get(), &message, 0) < 0)
      throw std::system_error(errno, std::generic_category(), "the camera cannot send a packet");
  }

  const SharedArray<std::atomic<uint16_t>>& ports_;
  const std::unique_ptr<PeerPorts> mirror_;
  const Descriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
};

}  // namespace

uint32_t usual_packets(const Shape& shape) {
  uint32_t packets = 1;
  while (shape.side % packets != 0 || array_bytes(shape.frame_header()) / packets > kJumboPayloadBytes)
    ++packets;
  return packets;
}

void check_packets(const Shape& shape, uint32_t packets) {
  if (shape.side % packets == 0 && array_bytes(shape.frame_header()) / packets <= kLargestPayloadBytes)
    return;
  throw InputError(
      "--slices", "",
      fmt::format(
          "found {} with gige, expected a divisor of the {} rows of {} that leaves a packet at most {} bytes",
          packets, shape.side, shape.name, kLargestPayloadBytes));
}

std::unique_ptr<Source> PacketCameras::open_source(size_t sensor) {
  const size_t frame_bytes = array_bytes(shape_.frame_header());
  auto source = std::make_unique<gvsp::PacketSource>(in_addr{htonl(INADDR_LOOPBACK)}, frame_bytes);
  source->facts().packet_bytes =
      static_cast<uint32_t>(gvsp::kIpAndUdpBytes + gvsp::kStandardHeaderBytes + frame_bytes / packets_);
  source->facts().ticks_per_s = kSecondNs;
  ports_[sensor] = source->socket().port();
  return source;
}

std::unique_ptr<PeerPorts> PacketCameras::open_ports(std::unique_ptr<PeerPorts> mirror) const {
  return std::make_unique<PacketPorts>(ports_, std::move(mirror));
}

}  // namespace aortc::bench
