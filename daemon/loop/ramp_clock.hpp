// How far a ramp moves with each command, and when the daemon sends on its own clock for want of frames.
#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "base/clock.hpp"
#include "pipeline/mirror/ramp_period.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

class RampClock {
 public:
  // No ramp can move at this time, so the time does not count.
  void stand_still(int64_t now_ns) noexcept { moved_until_ns_ = now_ns; }
  bool has_run(int64_t now_ns) const noexcept { return now_ns != moved_until_ns_; }
  // The time that the next command's ramp covers. After a stall of this process the ramp is late, rather than
  // the mirror jumping to catch up.
  int64_t take_elapsed_ns(const Parameters& parameters, int64_t now_ns) noexcept {
    const int64_t longest_ns = std::max(2 * silence_ns(parameters), parameters.safety.ramp_ns / 20);
    return std::min(now_ns - std::exchange(moved_until_ns_, now_ns), longest_ns);
  }

  void note_frame_sent(int64_t sent_ns) noexcept { last_frame_sent_ns_ = sent_ns; }
  std::optional<int64_t> last_frame_sent_ns() const noexcept { return last_frame_sent_ns_; }
  bool camera_silent(const Parameters& parameters, int64_t now_ns) const noexcept {
    return !last_frame_sent_ns_ || now_ns - *last_frame_sent_ns_ >= silence_ns(parameters);
  }
  // True about once a period while the camera is silent.
  bool take_tick(const Parameters& parameters, int64_t now_ns) noexcept {
    const int64_t tick_ns = ramp_period_ns(parameters.period_ns);
    if (!camera_silent(parameters, now_ns) || now_ns - last_tick_ns_ < tick_ns) return false;
    last_tick_ns_ = now_ns;
    return true;
  }

 private:
  static int64_t silence_ns(const Parameters& parameters) noexcept {
    return std::clamp(3 * parameters.period_ns, 3 * kMillisecondNs, 100 * kMillisecondNs);
  }

  int64_t moved_until_ns_ = 0, last_tick_ns_ = 0;
  std::optional<int64_t> last_frame_sent_ns_;
};

}  // namespace aortc
