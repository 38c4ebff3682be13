// The leaky integrator, which acts on each output by itself: see docs/control-laws.md.
#pragma once

#include "pipeline/control/control_law.hpp"

namespace aortc {

extern const ControlLaw kIntegratorLaw;

TransferFunction integrator_transfer_function(double gain, double leak, bool pseudo_open_loop);

}  // namespace aortc
