// Measures a mirror's step response as the slopes show it, and from that the loop's delay.
#pragma once

#include "calibration/response/poke_headroom.hpp"

namespace aortc::calibration::response {

struct StepPlan {
  int64_t longest_frames = 16;  // that the response may take to settle
  int64_t most_steps = 60;      // fewer are made where the delay is soon known well
};

struct StepResponse {
  std::vector<double> shown;  // the part of a step that the slopes show, by frames since its command
  double delay_frames = 0;    // the centroid of the impulse response
  double error_frames = 0;    // its standard error
  int64_t settling_frames = 0;
  int64_t steps = 0;
  float amplitude = 0;
};

// Steps one mirror to and fro. Throws if the slopes give no clear answer.
StepResponse measure_step_response(PokeDriver& driver, const PokeHeadroom& headroom,
                                   const MirrorParameters& mirror, const StepPlan& plan);

}  // namespace aortc::calibration::response
