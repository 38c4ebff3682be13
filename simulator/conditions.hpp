// The simulation's parameters that a daemon's configuration does not hold, such as seeing, flux and delay.
#pragma once

#include <algorithm>

#include "simulator/atmosphere.hpp"

namespace aortc::sim {

// A change of the conditions during a run. It goes linearly in simulated time, and then stays.
struct Change {
  double at_s = 0;
  double over_s = 0;
  double seeing_factor = 1;
  double wind_factor = 1;
  double photons_factor = 1;
  double added_shift_pitches = 0;

  bool changes_anything() const {
    return seeing_factor != 1 || wind_factor != 1 || photons_factor != 1 || added_shift_pitches != 0;
  }
  // From 0 before the change to 1 after it.
  double progress(double time_s) const {
    if (time_s < at_s) return 0;
    return time_s < at_s + over_s ? (time_s - at_s) / over_s : 1;
  }
  // The time that the initial wind would need to carry the turbulence as far as it has moved by `time_s`.
  double wind_time_s(double time_s) const {
    const double changing_s = std::clamp(time_s - at_s, 0.0, over_s);
    const double changed_s = std::max(time_s - at_s - over_s, 0.0);
    return time_s + (wind_factor - 1) * (changing_s * progress(time_s) / 2 + changed_s);
  }
};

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
  double shift_pitches = 0;  // of each deformable mirror along x, which no calibration sees
  Change change;
};

}  // namespace aortc::sim
