// Sets a newly found sensor geometry in the running daemon.
#pragma once

#include "client/live_loop.hpp"

namespace aortc::calibration {

// `geometry` holds full key names. If it differs from the present geometry, the same request clears what was
// measured for the old one. Returns a line that says what was done.
std::string apply_geometry(const LiveLoop& loop, const std::string& sensor, const Values& geometry);

}  // namespace aortc::calibration
