#pragma once

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"
#include "telemetry/status.hpp"

namespace aortc {

// Without its placement.
Profile profile_of(const Settings& settings, const Parameters& parameters, std::string engine,
                   bool named_in_log);

}  // namespace aortc
