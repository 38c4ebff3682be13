// The simulated cameras and mirror at the far end of the loop's ZeroMQ or shared-memory links. One thread of
// a forked process runs them all.
#pragma once

#include "bench/rig.hpp"

namespace aortc::bench {

// The stream's counter at the run's first frame. One frame is written before the run, since a stream appears
// only when it is first written.
inline constexpr uint64_t kFirstStreamFrame = 2;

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
  // `stream_headers` is null unless the links are streams.
  Peers(const RigParts& parts, const RigLinks& links, const HeaderLog* stream_headers, bool spin);

  // Call these until they are true: before the loop opens its links, and after.
  bool listening();
  bool connected();
  // Sends or receives whatever is due, or else waits a little.
  void step() noexcept;

 private:
  int64_t next_send_ns() const noexcept;
  bool send_next() noexcept;
  bool receive_next() noexcept;
  bool enter_held() noexcept;
  void poll_cameras() noexcept;
  void pause() noexcept;

  const RigParts parts_;
  const RigLinks& links_;
  const HeaderLog* const stream_headers_;
  const bool spin_;
  zmq::context_t context_;
  std::vector<std::unique_ptr<Sink>> cameras_;
  std::vector<bool> attached_, primed_;
  std::unique_ptr<Source> mirror_;
  bool greeted_ = false;

  // What is to be sent next.
  uint64_t frame_ = 0;
  uint32_t slice_ = 0;
  size_t sensor_ = 0;
  bool refused_ = false;  // whether a full queue refused some part of this frame
  int64_t readout_ends_ns_ = 0;

  std::vector<float> command_;
  std::optional<Delivery> held_;  // from a stream, until its header is known
};

}  // namespace aortc::bench
