// The laws that act on each output by itself: the integrator, and the general filter.
#pragma once

#include "pipeline/control/control_parameters.hpp"

namespace aortc {

// Both fill in the taps for the gain that `control` holds, and may scale that gain. They throw InputError.
void add_integrator(const Settings& settings, ControlParameters& control);
void add_iir(const Settings& settings, ControlParameters& control);

}  // namespace aortc
