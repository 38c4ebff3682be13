// Simulates one layer of von Karman turbulence in frozen flow: a periodic phase screen that the wind carries
// across the pupil.
#pragma once

#include <cstdint>

#include "simulator/pupil.hpp"

namespace aortc::sim {

struct Weather {
  double seeing_arcsec = 0.7;  // at 500 nm
  double outer_scale_m = 25;
  double wind_m_s = 10;

  double r0_m() const;  // at 500 nm
};

class Atmosphere {
 public:
  // The wind's direction. It is askew, so that the same air does not return each time the screen wraps.
  static constexpr double kWindX = 0.96, kWindY = 0.28;

  Atmosphere(const Pupil& pupil, const Weather& weather, uint64_t seed);

  // Replaces `wavefront` by what lies over the pupil at that time.
  void sample(double time_s, Wavefront& wavefront) const;

 private:
  size_t columns_, rows_;
  double nodes_per_s_;
  size_t side_;  // a power of two
  std::vector<float> screen_um_;
};

}  // namespace aortc::sim
