// Fits a control law that has values for each of its old outputs to another number of them.
#pragma once

#include <string>

#include "client/live_loop.hpp"

namespace aortc::calibration {

struct ResizedLaw {
  Values values;       // to set together with the new matrix
  std::string report;  // a line for each change
};

// A gain or a leak becomes its median, and a limit its least. Where each output has a filter, all get that of
// one old output, since a mean of stable filters need not be stable. Throws if the law couples its outputs.
ResizedLaw resized_law(const Settings& settings, size_t outputs);

}  // namespace aortc::calibration
