// Detects that frames have queued up behind a direct source, so that the loop can skip to the newest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace aortc::direct {

// Recognises an old message by comparing its transit time with the shortest one seen, so the offset of the
// camera's clock does not matter.
class TransitTime {
 public:
  void note(int64_t time_ns, int64_t seen_ns) noexcept {
    last_ns_ = time_ns > 0 ? seen_ns - time_ns : 0;
    const int64_t drift_ns = (seen_ns - std::exchange(seen_ns_, seen_ns)) / kNsPerNsOfDrift;
    shortest_ns_ = std::min(shortest_ns_ + drift_ns, last_ns_);
  }
  // Makes the last transit time the baseline, since a clock may have been set after the shortest was seen.
  void take_as_fresh() noexcept { shortest_ns_ = last_ns_; }
  bool longer_than_usual_by(int64_t margin_ns) const noexcept { return last_ns_ > shortest_ns_ + margin_ns; }

 private:
  static constexpr int64_t kNsPerNsOfDrift = 5000;  // two crystals differ by less

  int64_t last_ns_ = 0, shortest_ns_ = 0, seen_ns_ = 0;
};

// Once a socket is full, the backlog grows at the camera, and the newest frame that the loop can see is an
// old one. A loop that is never idle should therefore discard frames until it has caught up.
class BacklogWatch {
 public:
  // Call this when the loop has polled between two messages and found nothing.
  void note_idle() noexcept { was_idle_ = true; }

  // `time_ns` is the camera's, or 0.
  void note_message(size_t bytes, int64_t time_ns, int64_t seen_ns) noexcept {
    taken_bytes_ += bytes;
    transit_.note(time_ns, seen_ns);
  }

  // Whether to wait for a newer frame. It is asked for each frame, and again after each yes. `last_read_ns`
  // changes whenever bytes come.
  bool worth_waiting(int64_t now_ns, int64_t last_read_ns, bool mid_message, int64_t period_ns) noexcept {
    if (!end_ns_) {
      if (!may_be_behind()) return false;
      end_ns_ = now_ns + kLongestCatchUpNs;
    }
    if (std::exchange(last_read_ns_, last_read_ns) != last_read_ns) quiet_since_ns_ = now_ns;
    // A pause ends the wait: a camera that is up to date pauses between frames however fast it is, and so
    // does one that is descheduled.
    const int64_t pause_ns = mid_message ? kPauseNs : std::min(period_ns / 4, kPauseNs);
    const bool old = transit_.longer_than_usual_by(2 * period_ns + kPauseNs);
    if (now_ns < *end_ns_ && (old || now_ns - quiet_since_ns_ < pause_ns)) return true;
    if (std::exchange(taken_bytes_, 0) == 0 && !old) busy_frames_ = 0;
    was_idle_ = false;
    end_ns_.reset();
    return false;
  }

 private:
  // Several frames are required, so that one late frame or one needless wait does not cause another wait.
  static constexpr int64_t kFramesInARow = 4;
  static constexpr size_t kNeverFullBytes = 16384;
  static constexpr int64_t kPauseNs = kMillisecondNs;
  static constexpr int64_t kLongestCatchUpNs = 10 * kMillisecondNs;

  bool may_be_behind() noexcept {
    const bool was_idle = std::exchange(was_idle_, false);
    busy_frames_ = was_idle ? 0 : busy_frames_ + 1;
    idle_frames_ = was_idle ? idle_frames_ + 1 : 0;
    if (idle_frames_ >= kFramesInARow) transit_.take_as_fresh();
    return std::exchange(taken_bytes_, 0) > kNeverFullBytes && busy_frames_ >= kFramesInARow;
  }

  TransitTime transit_;
  bool was_idle_ = false;
  int64_t busy_frames_ = 0, idle_frames_ = 0;
  size_t taken_bytes_ = 0;  // since the last frame was used, or the wait began
  std::optional<int64_t> end_ns_;
  int64_t last_read_ns_ = 0, quiet_since_ns_ = 0;
};

}  // namespace aortc::direct
