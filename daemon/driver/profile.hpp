// Builds a loop's Profile, the description of it that telemetry publishes.
#pragma once

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"
#include "telemetry/status.hpp"

namespace aortc {

// The caller fills in the placement of the threads.
Profile profile_of(const Settings& settings, const Parameters& parameters, std::string engine,
                   bool named_in_log);

}  // namespace aortc
