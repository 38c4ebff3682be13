// The simulated cameras and mirror at the far end of the loop's ZeroMQ or shared-memory links. One thread of
// a forked process runs them all.
#pragma once

#include "bench/peer_ports.hpp"
#include "bench/rig.hpp"

namespace aortc::bench {

// A shared-memory stream carries no header, so the loop thread logs each command's header here for the
// mirror.
class HeaderLog final : public FrameObserver {
 public:
  explicit HeaderLog(uint64_t frames) : headers_(frames) {}

  void observe(const MessageHeader& header, std::span<const float> slopes) noexcept override;
  // Returns null until the loop has logged that command.
  const MessageHeader* at(size_t command) const noexcept {
    return command < count_->load(std::memory_order_acquire) ? &headers_[command] : nullptr;
  }

 private:
  SharedArray<MessageHeader> headers_;
  Shared<std::atomic<size_t>> count_;
};

class Peers {
 public:
  // `stream_headers` is null unless the links are streams. It must be made before the loop opens its links.
  Peers(const RigParts& parts, std::unique_ptr<PeerPorts> ports, const HeaderLog* stream_headers, bool spin);

  // Call it until it is true, once the loop has opened its links.
  bool connected();
  // Sends or receives whatever is due, or else waits a little.
  void step();

 private:
  int64_t next_send_ns() const noexcept;
  int64_t pause_ns() const noexcept;
  bool send_next();
  bool receive_next(int64_t wait_ns);
  bool enter_held() noexcept;

  const RigParts parts_;
  const HeaderLog* const stream_headers_;
  const bool spin_;
  const size_t sensors_;
  const std::unique_ptr<PeerPorts> ports_;
  bool greeted_ = false;

  // What is to be sent next.
  uint64_t frame_ = 0;
  uint32_t slice_ = 0;
  size_t sensor_ = 0;
  bool refused_ = false;  // whether a full queue refused some part of this frame
  int64_t readout_ends_ns_ = 0;

  std::vector<float> command_;
  std::optional<Arrival> held_;  // from a stream, until its header is known
};

}  // namespace aortc::bench
