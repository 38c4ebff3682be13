#pragma once

#include "tools/sim/atmosphere.hpp"

namespace aortc::sim {

// All that is simulated and that a daemon's configuration does not say.
struct Conditions {
  Weather weather;
  double vibration_hz = 50;
  double vibration_um = 0;  // of tip, rms over the aperture, at the ends of its swing
  double diameter_m = 8;
  double wavelength_um = 1.65;  // of the Strehl ratio, and of a pyramid
  double modulation = 3;        // a pyramid's radius, in wavelengths over the diameter
  double photons = 500;         // per lenslet and exposure
  double read_noise_e = 1;
  double delay_frames = 1;    // from a command to the frame that shows it
  int64_t async_frames = 10;  // in one exposure of an async sensor
  int64_t seed = 1;
};

}  // namespace aortc::sim
