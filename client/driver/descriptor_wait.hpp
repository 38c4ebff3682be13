// Sleeps on one file descriptor, with a timeout in nanoseconds.
#pragma once

#include <poll.h>

#include "base/clock.hpp"

namespace aortc::driver {

// False if a signal ended the sleep.
inline bool sleep_on(int descriptor, short events, int64_t longest_ns) noexcept {
  pollfd watched{descriptor, events, 0};
  const timespec longest{.tv_sec = longest_ns / kSecondNs, .tv_nsec = longest_ns % kSecondNs};
  return ppoll(&watched, 1, &longest, nullptr) >= 0;
}

}  // namespace aortc::driver
