// The conditions that may change during a run, and the script of `aortc sim --script` that changes them.
#pragma once

#include "simulator/conditions.hpp"
#include "simulator/track.hpp"

namespace aortc::sim {

struct Night {
  // Starts from the conditions, and follows their script if they name one. Throws InputError.
  explicit Night(const Conditions& conditions);

  Track seeing_arcsec, wind_m_s, photons, vibration_um, vibration_hz, delay_frames, shift_pitches;

  struct Step {
    double at_s = 0;
    std::string description;
  };
  std::vector<Step> steps;  // in order of time
};

}  // namespace aortc::sim
