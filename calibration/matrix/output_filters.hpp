// Splits the tables of an `iir` or `state_space` law into a filter for each output.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "client/live_loop.hpp"

namespace aortc::calibration {

struct OutputFilters {
  // For each old output, the summed size of the first frames of its impulse response.
  std::vector<double> strengths;
  // The keys that give each new output the filter of this old one.
  std::function<Values(size_t old_output)> for_all;
};

// Returns nothing if the law suits this many outputs as it is. Throws if it does not, and couples its
// outputs.
std::optional<OutputFilters> filters_of_other_outputs(const Settings& settings, size_t outputs);

}  // namespace aortc::calibration
