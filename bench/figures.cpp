#include "bench/figures.hpp"

#include <algorithm>
#include <limits>

#include "bench/dry_loop.hpp"

namespace aortc::bench {

Spread::Spread(std::vector<int64_t> durations_ns, uint64_t never_came)
    : count(durations_ns.size() + never_came) {
  std::ranges::sort(durations_ns);
  const auto percentile_us = [&](uint64_t thousandths) {
    const uint64_t rank = (thousandths * count + 999) / 1000;
    if (rank == 0) return std::numeric_limits<double>::quiet_NaN();
    if (rank > durations_ns.size()) return std::numeric_limits<double>::infinity();
    return static_cast<double>(durations_ns[rank - 1]) / 1e3;
  };
  p50_us = percentile_us(500);
  p99_us = percentile_us(990);
  p999_us = percentile_us(999);
  max_us = percentile_us(1000);
}

Figures::Figures(const Traces& traces, CommandChecker& checker, const Schedule& schedule, int64_t deadline_ns)
    : first_us(traces.latencies_ns.empty() ? std::numeric_limits<double>::quiet_NaN()
                                           : static_cast<double>(traces.latencies_ns[0]) / 1e3),
      verified(checker.verified()),
      wrong(checker.wrong()),
      error(checker.error()) {
  std::vector<int64_t> latencies_ns, delays_ns, passages_ns, sendings_ns, swap_frames_ns, swap_effects_ns;
  const auto entries = checker.entries();
  for (size_t at = 0; at < entries.size(); ++at) {
    const auto& [frame, swaps, arrived_ns] = entries[at];
    if (frame < kWarmUpFrames) continue;
    latencies_ns.push_back(traces.latencies_ns.at(at));
    if (arrived_ns == 0) continue;
    delays_ns.push_back(arrived_ns - schedule.due_ns(frame));
    if (checker.sent_ns(frame) != 0) {
      passages_ns.push_back(arrived_ns - checker.sent_ns(frame));
      sendings_ns.push_back(checker.sending_took_ns(frame));
    }
    if (at > 0 && swaps != entries[at - 1].swaps) {
      swap_frames_ns.push_back(latencies_ns.back());
      swap_effects_ns.push_back(arrived_ns - traces.swaps_began_ns.at(swaps - 1));
    }
  }
  skipped = schedule.frames() - kWarmUpFrames - latencies_ns.size();
  const uint64_t never_came = schedule.frames() - kWarmUpFrames - delays_ns.size();
  misses =
      never_came + std::ranges::count_if(delays_ns, [&](int64_t delay_ns) { return delay_ns > deadline_ns; });
  latency = Spread(std::move(latencies_ns));
  scheduled = Spread(std::move(delays_ns), never_came);
  end_to_end = Spread(std::move(passages_ns));
  camera = Spread(std::move(sendings_ns));
  swap_frame = Spread(std::move(swap_frames_ns));
  swap_effect = Spread(std::move(swap_effects_ns));
}

Figures::Figures(const InputTrace& trace, int64_t deadline_ns)
    : latency(trace.latencies_ns),
      scheduled(trace.delays_ns, trace.skipped),
      end_to_end({}, 0),
      camera({}, 0),
      first_us(std::numeric_limits<double>::quiet_NaN()),
      skipped(trace.skipped),
      misses(skipped + std::ranges::count_if(trace.delays_ns,
                                             [&](int64_t delay_ns) { return delay_ns > deadline_ns; })),
      swap_frame({}, 0),
      swap_effect({}, 0) {}

}  // namespace aortc::bench
