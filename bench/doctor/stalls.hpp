// Measures how long the host keeps a thread from running, for `aortc doctor`.
#pragma once

#include <cstdint>
#include <functional>

#include "bench/doctor/checks.hpp"

namespace aortc::doctor {

// A delay above this counts as a stall.
inline constexpr int64_t kStallNs = 20'000;

struct Stalls {
  int64_t duration_ns = 0;
  int64_t worst_ns = 0;
  uint64_t count = 0;
};

// Repeats `delay_ns`, which returns how long it was held up, until `clock_ns` has advanced by the duration.
Stalls count_stalls(int64_t duration_ns, const std::function<int64_t()>& clock_ns,
                    const std::function<int64_t()>& delay_ns);

Finding judge_stalls(const Stalls& stalls, const Needs& needs);

// Measures the stalls of a thread that waits as the loop would, spinning or asleep, on `core` if one is
// given. It measures nothing while a loop is running, since that could delay the loop.
Finding check_stalls(const Node& node, const Needs& needs, std::optional<int> core, int64_t duration_ns);

}  // namespace aortc::doctor
