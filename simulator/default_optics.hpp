// Chooses where the light falls on a sensor whose configuration has no geometry yet.
#pragma once

#include "config/settings.hpp"

namespace aortc::sim {

// Gives each such sensor a disc of lenslets that suits the mirror, or four pupils, and a bias if it has no
// dark. A frame that is too small for them is left as it is.
void add_default_optics(Settings& settings);

}  // namespace aortc::sim
