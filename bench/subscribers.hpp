#pragma once

#include "bench/aggressor.hpp"

namespace aortc::bench {

// Its rounds are the messages that were read.
std::unique_ptr<Aggressor> make_subscribers(const Victim& victim);

}  // namespace aortc::bench
