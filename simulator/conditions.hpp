// The simulation's parameters that a daemon's configuration does not hold, such as seeing, flux and delay.
#pragma once

#include <string>

#include "simulator/atmosphere.hpp"

namespace aortc::sim {

inline constexpr double kLongestRunS = 1e9;

// The values that both a flag and a script may give.
struct Range {
  double min, max;
};
inline constexpr Range kSeeingRange{0, 10}, kWindRange{0, 1000}, kPhotonsRange{0, 1e9};
inline constexpr Range kVibrationUmRange{0, 1000}, kVibrationHzRange{0, 1e6};
inline constexpr Range kDelayRange{1, 100}, kShiftRange{-100, 100};

// A bench's lamp is as bright as the star, and its light meets no turbulence and no vibration.
enum class Light { off, lamp, star };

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
  std::string script_file;   // changes these during a run: see night.hpp
};

}  // namespace aortc::sim
