// The spatial spectrum of the commands with which a loop follows von Karman turbulence.
#pragma once

#include <Eigen/Core>

namespace aortc::adapt {

// An endless mirror, and the sensor that measures it.
struct LatticeModel {
  double pitch_m = 0;
  double lenslets_per_pitch = 0;  // 0 for a sensor that has none
};

// Both are on the grid of a Fourier transform of this side, with frequencies in cycles a pitch.
Eigen::ArrayXXd squared_frequencies(Eigen::Index side);
// For an r0 of one pitch, commands in radians, and Gaussian influence functions that have a peak of 1 and the
// value `coupling` at the next actuator.
Eigen::ArrayXXd command_spectrum(Eigen::Index side, const LatticeModel& lattice, double coupling);

}  // namespace aortc::adapt
