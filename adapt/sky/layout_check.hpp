// Tests a guessed layout of the actuators against the turbulence.
#pragma once

#include <Eigen/Core>

#include "adapt/sky/pupil_geometry.hpp"

namespace aortc::adapt {

// The commands that go with a tilt along the rows make a smooth shape only if the rows begin and end where
// the guess has them.
class LayoutCheck {
 public:
  static constexpr double kLargestMisfit = 0.12;

  explicit LayoutCheck(const PupilGeometry& pupil);

  // The commands are (actuators, frames).
  void add(const Eigen::MatrixXf& commands);
  // The share of that shape which is not smooth, over all blocks so far.
  double misfit() const;

 private:
  Eigen::VectorXd weights_, tilt_;
  Eigen::MatrixXd allowed_shapes_;
  Eigen::VectorXd shape_;
};

}  // namespace aortc::adapt
