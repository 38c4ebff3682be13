// Keeps adapt at work on a running daemon, through its restarts and its operator's changes.
#pragma once

#include "adapt/fit/tuner.hpp"
#include "client/live_loop.hpp"

namespace aortc::adapt {

// Returns at a signal to stop. Throws InputError if the loop that it first finds cannot be adapted, or
// another adapt has it.
void adapt_until_stopped(const LiveLoopArguments& link, const TunerOptions& options);

}  // namespace aortc::adapt
