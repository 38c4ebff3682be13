// The law that is given as the four matrices of a state-space system: see docs/control-laws.md.
#pragma once

#include "pipeline/control/control_law.hpp"

namespace aortc {

extern const ControlLaw kStateSpaceLaw;

}  // namespace aortc
