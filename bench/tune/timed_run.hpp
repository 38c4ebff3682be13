// Times one tuning candidate's engine alone, with no loop around it.
#pragma once

#include "bench/tune/judge.hpp"
#include "bench/tune/outcome.hpp"
#include "daemon/tuning/tuning.hpp"

namespace aortc::tune {

// Times the samples in turn for about `duration_ns`, each at least once, and judges every frame.
Outcome time_engine(Engine& engine, const TuningInput& subject, const OutputChecker& judge,
                    int64_t duration_ns);

// The same in a child process, with the engine and its threads set up as the daemon would.
Outcome time_candidate(const Knobs& knobs, const TuningInput& subject, const OutputChecker& judge,
                       int64_t duration_ns, int64_t deadline_ns);

}  // namespace aortc::tune
