// A frame source and a mirror sink that work in memory, with no transport. Both run on the loop thread.
#pragma once

#include <vector>

#include "base/descriptor.hpp"
#include "bench/schedule.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc::bench {

// The frames that a camera sends, over and over in this order.
struct FrameSequence {
  MessageHeader header;
  std::vector<std::span<const std::byte>> frames;
};

class Grabber final : public Source {
 public:
  // `seen_ns` is set whenever a frame is complete. With `wakes`, a timer signals each due time, so that the
  // loop may sleep between frames.
  Grabber(const Schedule& schedule, FrameSequence reel, int64_t& seen_ns, bool wakes);

  void prepare(std::span<std::byte> frame_buffer) noexcept override;
  bool receive(Delivery& delivery) noexcept override;
  int wake_fd() const noexcept override { return alarm_.get(); }
  bool exhausted() const noexcept override { return frame_ == schedule_.frames(); }

 private:
  std::span<const std::byte> next_pixels() const noexcept {
    return reel_.frames[frame_ % reel_.frames.size()];
  }
  void set_alarm(int64_t time_ns) noexcept;

  const Schedule& schedule_;
  const FrameSequence reel_;
  int64_t& seen_ns_;
  const Descriptor alarm_;
  int64_t alarm_ns_ = 0;
  uint64_t frame_ = 0;  // the next frame and slice to deliver
  uint32_t slice_ = 0;
  std::span<const std::byte> in_place_;
};

// Keeps as much of the last command as fits.
class CopyingSink final : public LocalSink {
 public:
  explicit CopyingSink(std::span<std::byte> command) : command_(command) {}
  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override;

 private:
  const std::span<std::byte> command_;
};

}  // namespace aortc::bench
