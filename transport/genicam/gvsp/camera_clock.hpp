// Maps a camera's clock to UTC.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.hpp"

namespace aortc::gvsp {

// The clocks are matched by the frames that came soonest after their stamps, so a frame's time is when it
// would have arrived with no delay on the way. The arithmetic wraps, since a stamp may be any number.
class CameraClock {
 public:
  // A camera that gives no stamp, or no rate for its ticks, is timed by the arrival.
  int64_t utc_ns_of(uint64_t ticks, uint64_t ticks_per_s, int64_t arrived_ns) noexcept {
    if (ticks == 0 || ticks_per_s == 0) return arrived_ns;
    const auto camera_ns = static_cast<uint64_t>(static_cast<__uint128_t>(ticks) * kSecondNs / ticks_per_s);
    const uint64_t transit_ns = static_cast<uint64_t>(arrived_ns) - camera_ns;
    const int64_t earlier_ns = std::exchange(last_arrived_ns_, arrived_ns);
    offset_ns_ += static_cast<uint64_t>(std::max<int64_t>(arrived_ns - earlier_ns, 0) / kNsPerNsOfDrift);
    const auto late_ns = static_cast<int64_t>(transit_ns - offset_ns_);
    late_frames_ = late_ns > kMillisecondNs ? late_frames_ + 1 : 0;
    if (earlier_ns != 0 && late_ns > 0 && late_frames_ <= kMostLateFrames)
      return std::max<int64_t>(arrived_ns - late_ns, 1);
    offset_ns_ = transit_ns;
    late_frames_ = 0;
    return arrived_ns;
  }

 private:
  // A network holds back only a few frames. If more in a row are late, one of the clocks was set.
  static constexpr int kMostLateFrames = 8;

  uint64_t offset_ns_ = 0;
  int64_t last_arrived_ns_ = 0;
  int late_frames_ = 0;
};

}  // namespace aortc::gvsp
