// The pace of a ramp that no frames drive, which the daemon and a maker's driver share.
#pragma once

#include <algorithm>

#include "base/clock.hpp"

namespace aortc {

constexpr int64_t ramp_period_ns(int64_t loop_period_ns) {
  return std::clamp(loop_period_ns, kMillisecondNs, 10 * kMillisecondNs);
}

}  // namespace aortc
