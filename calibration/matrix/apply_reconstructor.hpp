// Sets a new control matrix and its basis in a running daemon.
#pragma once

#include "calibration/matrix/reconstructor.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration {

// In the same change, a gain, leak or limit for each of another number of outputs becomes one value for all.
// That is printed.
void apply_reconstructor(const LiveLoop& loop, const Reconstructor& made);

}  // namespace aortc::calibration
