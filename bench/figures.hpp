// The statistics of one run of the loop: latency percentiles, deadline misses and verification counts.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bench/rig.hpp"

namespace aortc::bench {

// The warm-up frames come first. They are verified, but left out of the other figures.
inline constexpr uint64_t kWarmUpFrames = 100;

// Exact percentiles, by nearest rank. A command that never came counts as infinitely late. With no samples,
// all percentiles are NaN.
struct Spread {
  Spread() = default;
  explicit Spread(std::vector<int64_t> durations_ns, uint64_t never_came = 0);

  uint64_t count = 0;
  double p50_us = 0, p99_us = 0, p999_us = 0, max_us = 0;
};

// The raw timings of a run, from which its figures are worked out.
struct Traces {
  std::vector<int64_t> latencies_ns;    // the loop's own, one for each command
  std::vector<int64_t> swaps_began_ns;  // when each new matrix was at hand
};

struct InputTrace;

struct Recorded {
  uint64_t frames = 0, gaps = 0;  // the warm-up included
};

// What MPI alone takes, on parts of the same sizes.
struct BareExchange {
  Spread round_trip;  // of a word out and the parts back, with nothing else in the caches
  Spread exchange;    // as the loop's, after each rank has read its block
};

struct RankFigures {
  std::vector<double> parts_p50_us;  // for each rank, from seeing a frame until its part was ready
  double exchange_p50_us = 0, exchange_p99_us = 0;  // from the last part's being ready to the sum
  BareExchange bare;
};

struct Figures {
  Figures(const Traces& traces, CommandChecker& checker, const Schedule& schedule, int64_t deadline_ns);
  // Leaves first_us as NaN, and the verification counts for the caller to fill in.
  Figures(const InputTrace& trace, int64_t deadline_ns);

  Spread latency;    // the loop's own, over the frames that it processed
  Spread scheduled;  // from the due time to the mirror, over all frames
  // From the cameras' sending the last slice to the mirror, over the frames that reached it.
  Spread end_to_end;
  Spread camera;         // the part of that which the cameras spent in sending
  double first_us;       // the latency of the first frame of the warm-up
  uint64_t skipped = 0;  // frames without a command
  uint64_t misses = 0;   // those, and the frames whose command had not reached the mirror by the deadline

  uint64_t verified = 0;
  uint64_t wrong = 0;
  double error = 0;

  Spread swap_frame;   // the latency of each new generation's first frame
  Spread swap_effect;  // from having a matrix to the mirror's having its first command

  std::optional<Recorded> recorded;
  std::optional<RankFigures> ranks;
  uint64_t aggressor_rounds = 0;
};

}  // namespace aortc::bench
