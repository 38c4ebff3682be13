// A copy of what a sink's stream holds, taken by the loop thread when it attaches.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "base/clock.hpp"
#include "transport/shm/stream.hpp"

namespace aortc::shm {

class HeldValues {
 public:
  // A write that has lasted this long was left by a writer that died, and the values will stay as they are.
  static constexpr int64_t kAbandonedWriteNs = 250 * kMillisecondNs;

  explicit HeldValues(size_t frame_bytes) : copy_(frame_bytes) {}

  // False while a write is in progress; it never waits. The stream's frames must have the size given above.
  bool try_copy(const Stream& stream, int64_t now_ns) noexcept {
    Header& header = stream.header();
    const uint64_t frame = load_shared(header.frames, std::memory_order_acquire);
    const bool writing = load_shared(header.writing, std::memory_order_acquire) != 0;
    if (writing && !is_abandoned(frame, now_ns)) return false;
    std::memcpy(copy_.data(), stream.slice(0), copy_.size());
    // The second reading catches a writer that does not set the flag.
    fence(std::memory_order_acquire);
    if (std::memcmp(copy_.data(), stream.slice(0), copy_.size()) != 0) return false;
    fence(std::memory_order_acquire);
    if (!writing && load_shared(header.writing, std::memory_order_acquire) != 0) return false;
    if (load_shared(header.frames) != frame || !stream.intact()) return false;
    written_ = frame != 0 || std::ranges::any_of(copy_, [](std::byte byte) { return byte != std::byte{0}; });
    return true;
  }

  // Empty for a stream that was never written.
  std::span<const std::byte> values() const noexcept {
    return written_ ? std::span(copy_) : std::span<const std::byte>();
  }

  void forget() noexcept {
    written_ = false;
    open_write_.reset();
  }

 private:
  struct OpenWrite {
    uint64_t frame;
    int64_t first_seen_ns;
  };

  bool is_abandoned(uint64_t frame, int64_t now_ns) noexcept {
    if (!open_write_ || open_write_->frame != frame) open_write_ = OpenWrite{frame, now_ns};
    return now_ns - open_write_->first_seen_ns >= kAbandonedWriteNs;
  }

  std::vector<std::byte> copy_;
  bool written_ = false;
  std::optional<OpenWrite> open_write_;
};

}  // namespace aortc::shm
