// How a thread waits for MPI, which has nothing to sleep on.
#pragma once

#include <sched.h>

#include <algorithm>
#include <thread>

#include "base/clock.hpp"

namespace aortc::ranks {

// How long to sleep before the next poll, after waiting this long. It adds at most an eighth to the wait.
inline int64_t pause_ns_after(int64_t waited_ns) noexcept {
  constexpr int64_t kAwakeNs = 400'000;
  return waited_ns < kAwakeNs ? 0 : std::min(waited_ns / 8, kMillisecondNs);
}

inline void pause_after(int64_t waited_ns) noexcept {
  if (const int64_t pause_ns = pause_ns_after(waited_ns); pause_ns > 0) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause_ns));
  } else {
    sched_yield();  // The other rank may be waiting for this very core.
  }
}

// Polls until `is_done` or `gives_up`, and returns whether it is done.
bool poll_until(const auto& is_done, const auto& gives_up) {
  for (const int64_t began_ns = steady_ns(); !is_done(); pause_after(steady_ns() - began_ns)) {
    if (gives_up()) return false;
  }
  return true;
}

}  // namespace aortc::ranks
