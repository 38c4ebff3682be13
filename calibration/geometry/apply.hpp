#pragma once

#include "client/live_loop.hpp"

namespace aortc::calibration {

// Sets a sensor's geometry, whose keys are given in full. If that changes it, the same request clears what
// was measured for the old one. Returns a line that says what was done.
std::string apply_geometry(const LiveLoop& loop, const std::string& sensor, const Values& geometry);

}  // namespace aortc::calibration
