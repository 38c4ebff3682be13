// A mirror's limits as its driver sees them: in the units and the layout that its sink sends.
#pragma once

#include <vector>

#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc::driver {

// Each has a number for every value of a command. Steps of drive counts are whole.
struct CommandLimits {
  std::vector<double> min, max, step;
};

// Every command that the daemon makes under these parameters keeps to the result.
CommandLimits limits_as_sent(const MirrorParameters& mirror);

}  // namespace aortc::driver
