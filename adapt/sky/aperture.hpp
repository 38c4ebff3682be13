// The telescope's aperture, as the sensor with most slopes shows it.
#pragma once

#include "config/settings.hpp"

namespace aortc::adapt {

struct Aperture {
  double lenslets = 0;  // those that the matrix uses; 0 for any sensor but a Shack-Hartmann
  // The diameter of a disc of the same area, over the aperture's width. Only a rectangle differs from 1,
  // since a partly lit rim hides smaller differences.
  double disc_over_width = 1;
};

Aperture aperture_of(const Settings& settings);

}  // namespace aortc::adapt
