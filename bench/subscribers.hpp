// An aggressor that loads the telemetry with many subscribers, half of which never read.
#pragma once

#include "bench/aggressor.hpp"

namespace aortc::bench {

// Its stop() returns the number of messages that were read.
std::unique_ptr<Aggressor> make_subscribers(const AggressorTarget& victim);

}  // namespace aortc::bench
