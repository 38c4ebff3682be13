// What `calibrate all` checks before its first step.
#pragma once

#include "client/live_loop.hpp"

namespace aortc::calibration {

// Throws unless the loop has one sensor, one mirror and a plain integrator, is open and flat, and runs on
// what its file says, so that the result can be saved there.
void require_ready_to_calibrate(const LiveLoop& loop);

}  // namespace aortc::calibration
