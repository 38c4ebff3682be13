#include "bench/doctor/stalls.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/prctl.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>

#include "base/clock.hpp"
#include "bench/node/running_loops.hpp"
#include "daemon/host/realtime.hpp"

namespace aortc::doctor {
namespace {

Stalls measure_spinning(int64_t duration_ns) {
  int64_t now_ns = steady_ns();
  return count_stalls(
      duration_ns, [&] { return now_ns; },
      [&] {
        const int64_t before_ns = std::exchange(now_ns, steady_ns());
        return now_ns - before_ns;
      });
}

Stalls measure_sleeping(int64_t duration_ns) {
  prctl(PR_SET_TIMERSLACK, 1);  // a frame wakes the loop at once, but a timer may be 50 us late by default
  return count_stalls(duration_ns, steady_ns, [] {
    const int64_t due_ns = steady_ns() + kMillisecondNs;
    std::this_thread::sleep_for(std::chrono::nanoseconds(kMillisecondNs));
    return steady_ns() - due_ns;
  });
}

}  // namespace

Stalls count_stalls(int64_t duration_ns, const std::function<int64_t()>& clock_ns,
                    const std::function<int64_t()>& delay_ns) {
  Stalls stalls{.duration_ns = duration_ns};
  for (const int64_t end_ns = clock_ns() + duration_ns; clock_ns() < end_ns;) {
    const int64_t held_ns = delay_ns();
    stalls.worst_ns = std::max(stalls.worst_ns, held_ns);
    if (held_ns > kStallNs) ++stalls.count;
  }
  return stalls;
}

Finding judge_stalls(const Stalls& stalls, const Needs& needs) {
  const std::string found = fmt::format(
      "in {:g} s a {} thread was held up {} times for over {} us; the longest delay was {:.1f} us",
      static_cast<double>(stalls.duration_ns) / kSecondNs, needs.spin ? "spinning" : "sleeping", stalls.count,
      kStallNs / 1000, static_cast<double>(stalls.worst_ns) / 1e3);
  if (stalls.worst_ns <= needs.deadline_ns / 10) return {Level::ok, "stalls", found};
  return {Level::warn, "stalls",
          fmt::format("{}, over a tenth of the {:g} us deadline", found,
                      static_cast<double>(needs.deadline_ns) / 1e3),
          needs.spin
              ? "isolate the core and keep interrupts off it (irqaffinity=); then suspect the firmware or "
                "a hypervisor"
              : "set realtime.spin: true, on an isolated core"};
}

Finding check_stalls(const Node& node, const Needs& needs, std::optional<int> core, int64_t duration_ns) {
  if (const auto ids = running_loops(node); !ids.empty()) {
    return {Level::note, "stalls",
            fmt::format("not measured, which could delay the loop in process {}", ids[0]),
            "aortc top shows a running loop's jitter"};
  }
  if (core && !run_on({*core})) {
    const std::string why = std::generic_category().message(errno);
    return {Level::warn, "stalls", fmt::format("not measured, since core {} is refused: {}", *core, why),
            "choose realtime.cores that are online and in this process's cpuset"};
  }
  return judge_stalls(needs.spin ? measure_spinning(duration_ns) : measure_sleeping(duration_ns), needs);
}

}  // namespace aortc::doctor
