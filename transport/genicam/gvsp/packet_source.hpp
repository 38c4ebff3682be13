// The Source that reads a GigE Vision stream packet by packet, on the loop thread.
#pragma once

#include "transport/genicam/gvsp/stream_socket.hpp"

namespace aortc::gvsp {

class PacketSource : public Source {
 public:
  PacketSource(in_addr camera, size_t frame_bytes)
      : socket_(camera, frame_bytes), assembler_(facts_, frame_bytes) {}

  // These three are for whoever tells the camera to send.
  const StreamSocket& socket() const noexcept { return socket_; }
  StreamFacts& facts() noexcept { return facts_; }
  // How often a full socket has cost frames.
  uint64_t overflows() const noexcept { return overflows_.load(std::memory_order_relaxed); }

  bool receive(Delivery& delivery) noexcept final {
    for (int packets = 0; packets < kMostPacketsPerSlice && !assembler_.has_verdict(); ++packets) {
      const int64_t now_ns = steady_ns();
      const auto packet = socket_.read(assembler_.room());
      if (!packet) break;
      last_read_ns_ = now_ns;
      take(*packet);
    }
    if (!assembler_.deliver(delivery)) return false;
    delivery.seen_ns = last_read_ns_;
    return true;
  }

  void keep() noexcept final { assembler_.keep(); }
  void prepare(std::span<std::byte> frame_buffer) noexcept final { assembler_.offer(frame_buffer); }
  bool expects_bytes() noexcept final {
    return assembler_.is_mid_frame() && steady_ns() - last_read_ns_ < kStayAwakeNs;
  }
  int wake_fd() const noexcept final { return socket_.descriptor(); }

 private:
  // The engine can then begin on a frame that comes in a burst.
  static constexpr int kMostPacketsPerSlice = 64;

  // Drops alone may be a stranger's packets, and a gap alone is the network's.
  void take(const StreamSocket::Packet& packet) noexcept {
    const uint64_t gaps = assembler_.gaps();
    assembler_.take_packet(packet.bytes, packet.arrived_utc_ns);
    if (std::exchange(drops_, packet.drops) != packet.drops && assembler_.gaps() != gaps)
      overflows_.fetch_add(1, std::memory_order_relaxed);
  }

  StreamFacts facts_;
  StreamSocket socket_;
  FrameAssembler assembler_;
  int64_t last_read_ns_ = 0;
  uint32_t drops_ = 0;
  std::atomic<uint64_t> overflows_ = 0;  // It publishes nothing else.
};

}  // namespace aortc::gvsp
