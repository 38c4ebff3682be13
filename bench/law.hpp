// Control laws that cost what their kind costs, and yet give the integrator's commands, so that one reference
// verifies all.
#pragma once

#include <string_view>

#include "bench/workload.hpp"

namespace aortc::bench {

inline constexpr std::string_view kLaws[] = {"integrator", "iir", "pseudo_open_loop", "modal"};

// Replaces the integrator of the settings.
void impose_law(std::string_view law, const Shape& shape, Settings& settings);

}  // namespace aortc::bench
