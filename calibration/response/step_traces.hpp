// Combines the traces of single steps into a mean step response, with its delay and standard error.
#pragma once

#include <optional>

#include "calibration/response/step_response.hpp"

namespace aortc::calibration::response {

// What the slopes showed of one step, by frames since its command. Lost frames are NaN.
struct StepTrace {
  std::vector<double> shown;
  double plateau = 0;  // the mean of the second half, in the same arbitrary unit
  bool rising = true;
};

// Whether the plateaus stand out from their own scatter.
bool steps_are_seen(const std::vector<StepTrace>& traces);

// Returns nothing unless the steps stand out from the noise, every lag was seen in enough traces, and the
// response has settled by the second half.
std::optional<StepResponse> combine_traces(const std::vector<StepTrace>& traces);

}  // namespace aortc::calibration::response
