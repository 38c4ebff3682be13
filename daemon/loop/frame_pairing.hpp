// Decides whether a later sensor's frame goes with the first sensor's: see "Several sensors" in
// docs/operating.md.
#pragma once

#include <optional>

#include "daemon/loop/intake.hpp"

namespace aortc {

// How one camera's frames have been coming.
struct FramePace {
  void note(const Arrival& arrival) noexcept;

  std::optional<int64_t> last_seen_ns;
  int64_t interval_ns = 0;  // between its last two frames
  uint64_t last_counter = 0;
  unsigned unpaired = 0;  // frames in a row
};

// Whether two frames lie within half a period, by their stamps if both have them.
bool are_simultaneous(const Arrival& one, const Arrival& other, int64_t period_ns) noexcept;

// Pairs by counters, and learns their offset anew when a camera has restarted.
class CounterPairing {
 public:
  struct Side {
    const Arrival& arrival;
    FramePace& pace;
  };

  bool pairs(size_t sensor, Side own, Side first, int64_t period_ns, LoopReport& report) noexcept;
  uint64_t partner_of(const Arrival& first) const noexcept { return first.frame + offset_; }

 private:
  uint64_t offset_ = 0;  // from the first sensor's, modulo 2^64
};

}  // namespace aortc
