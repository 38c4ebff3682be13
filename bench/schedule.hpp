// Says when each frame and slice of a run is due. The schedule never waits for the loop, since that would
// hide the loop's stalls.
#pragma once

#include <algorithm>
#include <atomic>

#include "base/clock.hpp"
#include "bench/shared_array.hpp"
#include "formats/message.hpp"

namespace aortc::bench {

inline constexpr int64_t kLeadNs = 10 * kMillisecondNs;  // from the decision to start to the first frame
inline constexpr auto kLookEvery = std::chrono::milliseconds(10);  // between checks of the engine

class Schedule {
 public:
  Schedule(uint64_t frames, double rate_hz, uint32_t slices)
      : frames_(frames), period_ns_(1e9 / rate_hz), slices_(slices) {
    start(int64_t{1} << 62);
  }

  void start(int64_t first_ns) noexcept { first_ns_->store(first_ns); }
  uint64_t frames() const noexcept { return frames_; }
  uint32_t slices() const noexcept { return slices_; }
  int64_t period_ns() const noexcept { return static_cast<int64_t>(period_ns_); }
  // Returns when the frame's last slice is due. That is in the far future until start() is called.
  int64_t due_ns(uint64_t frame) const noexcept { return due_ns(frame, slices_ - 1); }
  // The readout takes half a period.
  int64_t due_ns(uint64_t frame, uint32_t slice) const noexcept {
    const double lead = 0.5 * (slices_ - 1 - slice) / slices_;
    return first_ns_->load() + static_cast<int64_t>((static_cast<double>(frame) - lead) * period_ns_);
  }
  // The share of the frames that have been due by now, from 0 to 1.
  double share_due() const noexcept {
    return std::clamp(
        static_cast<double>(steady_ns() - due_ns(0)) / period_ns_ / static_cast<double>(frames_), 0.0, 1.0);
  }

  // Every camera stamps a frame with its due time. `header` is that of a whole frame.
  MessageHeader header_of(MessageHeader header, uint64_t frame, uint32_t slice) const noexcept {
    header.frame = frame;
    header.time_ns = due_ns(frame) + utc_lead_ns_;
    header.first_row = header.height * slice / slices_;
    header.rows = header.height * (slice + 1) / slices_ - header.first_row;
    return header;
  }

 private:
  const int64_t utc_lead_ns_ = utc_ns() - steady_ns();
  const uint64_t frames_;
  const double period_ns_;
  const uint32_t slices_;
  Shared<std::atomic<int64_t>> first_ns_;
};

// The part of a whole frame that this header describes.
inline std::span<const std::byte> rows_of(std::span<const std::byte> frame,
                                          const MessageHeader& header) noexcept {
  const size_t row_bytes = frame.size() / header.height;
  return frame.subspan(header.first_row * row_bytes, header.rows * row_bytes);
}

}  // namespace aortc::bench
