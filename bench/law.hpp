// Sets up each kind of control law so that it does its usual work but gives the integrator's commands. One
// reference can then verify them all.
#pragma once

#include <string_view>

#include "bench/workload.hpp"

namespace aortc::bench {

inline constexpr std::string_view kLaws[] = {"integrator", "iir", "pseudo_open_loop", "modal"};

// Replaces the integrator in `settings` with an equivalent law of the named kind.
void set_equivalent_law(std::string_view law, const Shape& shape, Settings& settings);

}  // namespace aortc::bench
