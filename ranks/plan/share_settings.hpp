// Reduces a loop to what one rank needs of it: its sensors, its engine's place, and its block of the matrix.
#pragma once

#include "ranks/plan/rank_plan.hpp"

namespace aortc::ranks {

// Gives `engine`, `gpu.device` and `realtime.cores` this rank's values. `hosts` has each rank's.
Settings placed_on(Settings settings, size_t rank, std::span<const std::string> hosts);

// A configuration with only these sensors, and the keys that concern an engine and its thread.
Settings with_only_sensors(const Settings& settings, std::span<const size_t> sensors);

// Parameters under which an engine's correction is the bare product of the block. `settings` are from
// with_only_sensors(). The block may be without values.
Parameters share_parameters(const Settings& settings, Array block, Precision precision,
                            const Parameters* previous);

}  // namespace aortc::ranks
