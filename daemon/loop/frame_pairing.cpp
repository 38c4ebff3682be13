#include "daemon/loop/frame_pairing.hpp"

#include <algorithm>

namespace aortc {
namespace {

// After this many frames without a pair, one of two cameras is taken to have restarted its counter.
constexpr unsigned kUnpairedBeforeRelearning = 8;

uint64_t distance_ns(int64_t one, int64_t other) {
  return static_cast<uint64_t>(std::max(one, other)) - static_cast<uint64_t>(std::min(one, other));
}

bool are_stamped(const Arrival& one, const Arrival& other) { return one.time_ns != 0 && other.time_ns != 0; }

}  // namespace

void FramePace::note(const Arrival& arrival) noexcept {
  interval_ns = arrival.seen_ns - last_seen_ns.value_or(arrival.seen_ns);
  last_seen_ns = arrival.seen_ns;
  // Only consecutive frames count as unpaired, since a loop that falls behind misses pairs by skipping
  // frames.
  const bool consecutive = std::exchange(last_counter, arrival.frame) + 1 == arrival.frame;
  unpaired = consecutive ? unpaired + 1 : 1;
}

bool are_simultaneous(const Arrival& one, const Arrival& other, int64_t period_ns) noexcept {
  const uint64_t apart_ns = are_stamped(one, other) ? distance_ns(one.time_ns, other.time_ns)
                                                    : distance_ns(one.seen_ns, other.seen_ns);
  return apart_ns <= static_cast<uint64_t>(period_ns / 2);
}

bool CounterPairing::pairs(size_t sensor, Side own, Side first, int64_t period_ns,
                           LoopReport& report) noexcept {
  const uint64_t offset = own.arrival.frame - first.arrival.frame;
  if (offset != 0 && offset != offset_) {
    // Frames from a backlog all seem to arrive together, so the cameras' timestamps decide if both have them.
    const bool together =
        are_stamped(own.arrival, first.arrival)
            ? are_simultaneous(own.arrival, first.arrival, period_ns)
            : distance_ns(own.arrival.seen_ns, first.arrival.seen_ns) <
                  static_cast<uint64_t>(std::min(first.pace.interval_ns, own.pace.interval_ns) / 2);
    if (std::min(own.pace.unpaired, first.pace.unpaired) <= kUnpairedBeforeRelearning || !together)
      return false;
    report.tell({.kind = EventKind::counters_paired,
                 .source = sensor,
                 .found = {.frame = own.arrival.frame},
                 .expected = {.frame = first.arrival.frame}});
  }
  offset_ = offset;
  own.pace.unpaired = 0;
  return true;
}

}  // namespace aortc
