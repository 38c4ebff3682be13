// Test patterns that each pick one band of spatial frequencies out of the commands, and the variance that
// von Karman turbulence would give them.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "adapt/sky/command_spectrum.hpp"
#include "adapt/sky/pupil_geometry.hpp"

namespace aortc::adapt {

// The influence functions that are tried, by their value at the next actuator.
inline constexpr int kCouplings = 56;
constexpr double coupling_at(Eigen::Index index) { return 0.05 + 0.01 * static_cast<double>(index); }

// Its patterns fade toward the pupil's edge, and are blind to piston, tip and tilt.
struct SpatialBand {
  Eigen::MatrixXf patterns;  // (modes, patterns): times a frame of modal values, gives each pattern's value
  // The next two have a value for each coupling.
  Eigen::ArrayXd variances;         // the patterns' mean, if r0 is one pitch and commands are in radians
  Eigen::ArrayXd cycles_per_pitch;  // the rms frequency of the turbulence that they see
  double degrees_of_freedom = 0;    // in one frame
};

// Only the bands that the loop corrects.
std::vector<SpatialBand> spatial_bands(const ControlSpace& space, const PupilGeometry& pupil,
                                       const LatticeModel& lattice);

}  // namespace aortc::adapt
