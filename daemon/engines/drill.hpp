// Fault injection for tests and drills, switched on by the environment variable AORTC_DRILL.
#pragma once

#include <memory>

#include "pipeline/engine/engine.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// With AORTC_DRILL=KIND:N in the environment, the engine breaks after N frames:
//   crash  it fails; on a GPU, a kernel really traps
//   hang   it stops answering
//   stall  it blocks the loop thread, which only the watchdog can see
// Without that variable this returns the engine as it is.
std::unique_ptr<Engine> with_drill(std::unique_ptr<Engine> engine);

// With AORTC_DRILL=start:N, throws once the loop has processed N frames, or has been given 30 s for them.
void fail_start_in_drill(const Counter& processed_frames);

}  // namespace aortc
