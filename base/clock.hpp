// Reads the monotonic and UTC clocks as integer nanoseconds.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdint>

namespace aortc {

inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1'000'000'000;
// Two crystals take longer than this to drift a nanosecond apart.
inline constexpr int64_t kNsPerNsOfDrift = 5000;

template <class Clock>
int64_t clock_ns() noexcept {
  return std::chrono::duration_cast<std::chrono::nanoseconds>(Clock::now().time_since_epoch()).count();
}

inline int64_t steady_ns() noexcept { return clock_ns<std::chrono::steady_clock>(); }
inline int64_t utc_ns() noexcept { return clock_ns<std::chrono::system_clock>(); }
inline int64_t seconds_to_ns(double seconds) noexcept { return std::llround(seconds * 1e9); }

}  // namespace aortc
