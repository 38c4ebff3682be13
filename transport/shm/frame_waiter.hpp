// Sleeps until a stream has a new frame. Only the StreamWatch's thread uses it.
#pragma once

#include <optional>

#include "base/clock.hpp"
#include "transport/shm/semaphores.hpp"

namespace aortc::shm {

// Only the stream's counter shows a new frame, and it is read at least once in each period. A semaphore
// merely shortens the wait: its posts may go to another reader, or stop coming, at any moment.
class FrameWaiter {
 public:
  // Frames are expected at this period, or at the measured one if that is shorter.
  FrameWaiter(const Stream& stream, int64_t nominal_period_ns) noexcept;

  // Returns true as soon as another frame is complete, or false at `until_ns` on the steady clock.
  bool await_frame(int64_t until_ns) noexcept;
  // Whether it has polled for so many frames that a free semaphore would have filled.
  bool lacks_semaphore() const noexcept;

 private:
  int64_t longest_sleep_ns(int64_t now_ns) const noexcept;
  bool sleep_until_post(int64_t longest_ns) noexcept;
  bool take_new_frame() noexcept;
  void match_post_to_frame(bool posted, bool new_frame) noexcept;
  void measure_period(int64_t now_ns) noexcept;
  void seek_semaphore() noexcept;

  const Stream& stream_;
  uint64_t last_frame_;
  int64_t last_activity_ns_ = 0;  // of the last frame or post

  const int64_t nominal_period_ns_;
  int64_t period_ns_;
  int64_t measuring_since_ns_ = steady_ns();
  unsigned measured_frames_ = 0;

  std::optional<SemaphoreClaim> claim_;
  size_t last_choice_ = 0;         // the semaphore of the latest claim
  bool seek_due_ = false;          // a semaphore may have filled, or ours was lost
  bool claim_posted_ = false;      // the writer has posted it since we claimed it
  bool post_ahead_ = false;        // a post has come before its frame was complete
  unsigned unposted_frames_ = 0;   // in a row, under this claim
  unsigned unclaimed_frames_ = 0;  // in a row
};

}  // namespace aortc::shm
