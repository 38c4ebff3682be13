#pragma once

#include <memory>

#include "pipeline/engine.hpp"

namespace aortc {

// Fault drills. With AORTC_DRILL=KIND:N in the environment, the engine breaks after N frames:
//   crash  it fails; on a GPU, a kernel really traps
//   hang   it stops answering
//   stall  it blocks the loop thread, which only the watchdog can see
// Without that variable this returns the engine as it is.
std::unique_ptr<Engine> with_drill(std::unique_ptr<Engine> engine);

}  // namespace aortc
