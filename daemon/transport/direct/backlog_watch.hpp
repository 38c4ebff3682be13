#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "config/clock.hpp"

namespace aortc::direct {

// Where a socket cannot hold two frames, a backlog lies with the camera, and the loop never sees a newer
// frame behind the one that it has read. All that shows is that it never rests. It should then read on,
// rather than compute, until the camera pauses.
class BacklogWatch {
 public:
  // The loop looked between two messages, and found nothing.
  void note_rest() noexcept { rested_ = true; }

  // Asked for each frame, and again after a yes. `heard_ns` changes whenever bytes come.
  bool worth_waiting(int64_t now_ns, int64_t heard_ns, bool mid_message) noexcept {
    if (!end_ns_) {
      restless_frames_ = std::exchange(rested_, false) ? 0 : restless_frames_ + 1;
      if (restless_frames_ < kRestlessFrames) return false;
      end_ns_ = now_ns + kLongestCatchUpNs;
    }
    if (std::exchange(heard_ns_, heard_ns) != heard_ns) quiet_since_ns_ = now_ns;
    if (now_ns < *end_ns_ && now_ns - quiet_since_ns_ < (mid_message ? kPauseWithinNs : kPauseBetweenNs))
      return true;
    *this = {};
    return false;
  }

 private:
  // Enough that one late frame, or a wait that was in vain, does not lead to another wait.
  static constexpr int kRestlessFrames = 4;
  static constexpr int64_t kPauseBetweenNs = kMillisecondNs / 10;
  static constexpr int64_t kPauseWithinNs = kMillisecondNs;
  static constexpr int64_t kLongestCatchUpNs = 10 * kMillisecondNs;

  bool rested_ = false;
  int restless_frames_ = 0;
  std::optional<int64_t> end_ns_;
  int64_t heard_ns_ = 0, quiet_since_ns_ = 0;
};

}  // namespace aortc::direct
