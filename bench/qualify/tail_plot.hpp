// Draws the tails of the response time for the report of `aortc qualify`.
#pragma once

#include <span>
#include <string>

#include "bench/dry_loop.hpp"

namespace aortc::qualify {

struct Tail {
  std::string_view label;  // needs no escaping
  const bench::InputTrace* trace;
};

// An SVG of the share of frames that took longer than each time, from their due time, on logarithmic axes.
std::string tail_plot(std::span<const Tail> tails, int64_t deadline_ns);

}  // namespace aortc::qualify
