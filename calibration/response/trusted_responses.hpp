// Measures patterns at a linear amplitude until the noise is low, and fails if either cannot be had.
#pragma once

#include "calibration/response/linear_amplitude.hpp"

namespace aortc::calibration::response {

// How a measurement was made, and how good it is. The errors are fractions of the response, or NaN.
struct Quality {
  float scale = 1;  // of the headroom's amplitudes
  int64_t wait_frames = 0, repeats = 0;
  double seconds = 0;
  double nonlinearity = NAN, noise = NAN;
  double most_nonlinearity = 0;  // two standard errors above it
};

struct TrustedResponses {
  Responses responses;  // to the patterns at `quality.scale`
  Quality quality;
};

// `what` names the pokes in errors, as in "mirror dm".
TrustedResponses measure_trusted_responses(PokeDriver& driver, const PokeHeadroom& headroom,
                                           const PatternMaker& make, PushPullPlan plan,
                                           const std::string& what);

}  // namespace aortc::calibration::response
