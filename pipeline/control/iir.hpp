// The general recursive filter, which acts on each output by itself: see docs/control-laws.md.
#pragma once

#include "pipeline/control/control_law.hpp"

namespace aortc {

extern const ControlLaw kIirLaw;

}  // namespace aortc
