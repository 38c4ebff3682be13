// The search of `aortc tune`: which candidates are run, for how long, and which is kept. See "The method" in
// docs/timing.md.
#pragma once

#include <functional>
#include <optional>

#include "bench/tune/outcome.hpp"
#include "bench/tune/space.hpp"

namespace aortc::tune {

inline constexpr size_t kRounds = 5;

struct Runner {
  // Times frames for `duration_ns`, and returns by the deadline.
  std::function<Outcome(const Knobs& knobs, int64_t duration_ns, int64_t deadline_ns)> run;
  std::function<int64_t()> now_ns;
};

struct Attempt {
  Knobs knobs;
  Outcome outcome;
};

// The p99 latencies of alternating runs of the default and of the fastest candidate.
struct Confirmation {
  bool clearly_won() const;

  Knobs challenger;
  std::vector<double> default_us, challenger_us;
};

struct Result {
  std::vector<Attempt> attempts;  // the default's is the first
  size_t untried = 0;             // for lack of time
  std::optional<Confirmation> duel;
  Knobs chosen;
  std::string reason;
  double default_p99_us = 0, p99_us = 0;
};

// Throws std::runtime_error if the default itself is wrong or fails.
Result search(const std::vector<EngineSearchSpace>& families, const Runner& runner, int64_t deadline_ns);

}  // namespace aortc::tune
