// Converts between a stream's time stamps and UTC.
#pragma once

#include <cstdint>
#include <ctime>

#include "base/clock.hpp"
#include "transport/shm/layout.hpp"

namespace aortc::shm {

// Reads both clocks when it is made. ImageStreamIO stamps in CLOCK_TAI, but many drivers stamp in UTC, and a
// stream does not say which. The two differ by the leap seconds if the kernel has been told of them, and are
// equal otherwise.
class StreamClock {
 public:
  StreamClock() noexcept : utc_ns_(utc_ns()) {
    timespec tai{};
    clock_gettime(CLOCK_TAI, &tai);
    leap_seconds_ = (tai.tv_sec * kSecondNs + tai.tv_nsec - utc_ns_ + kSecondNs / 2) / kSecondNs;
  }

  Stamp now() const noexcept { return stamp_of(utc_ns_); }
  Stamp stamp_of(int64_t time_ns) const noexcept {
    return {time_ns / kSecondNs + leap_seconds_, time_ns % kSecondNs};
  }

  // Returns the time in UTC, or 0 for a stamp that is recent on neither clock: it was never set, or is a
  // camera's own.
  int64_t time_ns_of(const Stamp& stamp) const noexcept {
    if (stamp.nanoseconds < 0 || stamp.nanoseconds >= kSecondNs) return 0;
    for (const int64_t ahead_s : {leap_seconds_, int64_t{0}}) {
      const int64_t now_s = utc_ns_ / kSecondNs + ahead_s;
      if (stamp.seconds >= now_s - kRecentS && stamp.seconds <= now_s + kRecentS)
        return (stamp.seconds - ahead_s) * kSecondNs + stamp.nanoseconds;
    }
    return 0;
  }

 private:
  static constexpr int64_t kRecentS = 15;  // under half of the 37 leap seconds

  int64_t utc_ns_, leap_seconds_;
};

}  // namespace aortc::shm
