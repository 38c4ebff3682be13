#pragma once

#include "tools/sim/pupil.hpp"

namespace aortc::sim {

// A deformable mirror with Gaussian influence functions. Its actuators are the points of a square grid
// nearest the middle of the pupil, numbered row by row.
class Mirror {
 public:
  static constexpr double kCoupling = 0.2;  // how far an actuator moves the surface at its neighbour

  // `flat_um` is the command, one value for each actuator, at which the surface is flat.
  Mirror(const Pupil& pupil, std::vector<float> flat_um);

  size_t actuators() const { return cells_.size(); }
  void add_shape(std::span<const float> command_um, Wavefront& wavefront) const;

 private:
  // One line of actuators' influence along one axis: a weight for each node from `first` on.
  struct Profile {
    size_t first = 0;
    std::vector<float> weights;
  };
  static Profile profile_at(double position_nodes, double pitch_nodes, size_t nodes);

  std::vector<float> flat_um_;
  size_t columns_;
  size_t side_;                // of the actuator grid
  std::vector<size_t> cells_;  // each actuator's place on that grid
  std::vector<Profile> across_, down_;
};

}  // namespace aortc::sim
