// Measures the reference slopes and the interaction matrix of the simulated instrument.
#pragma once

#include "simulator/telescope.hpp"

namespace aortc::sim {

struct Response {
  std::vector<float> reference;  // the slopes of a flat wavefront
  Array interaction;             // (slopes, actuators), per micron
};

// Pushes and pulls each actuator under a source with no turbulence and no noise. The cpu engine measures the
// slopes. Throws InputError.
Response measure_response(Settings settings, const Conditions& conditions);

}  // namespace aortc::sim
