// Control matrices for several mirrors and sensors. A mirror's `shapes` are (points of the pupil, actuators),
// without piston and scaled so that the norm of a column is its rms.
#pragma once

#include <Eigen/Core>
#include <span>
#include <vector>

#include "calibration/matrix/lapack.hpp"

namespace aortc::sim {

// Commands, (actuators, modes), whose shapes are orthonormal, and orthogonal to the orthonormal shapes
// `taken`. Those that need least stroke come first, and those that need very much are left out.
Eigen::MatrixXd orthonormal_commands(const Eigen::MatrixXd& shapes, const Eigen::MatrixXd& taken);

// The commands with which one mirror best copies each actuator of another: (its actuators, the other's).
Eigen::MatrixXd imitation(const Eigen::MatrixXd& shapes, const Eigen::MatrixXd& other_shapes);

// Inverts an interaction matrix such that the shapes which the `slow` slopes measure are controlled by those
// slopes alone.
Eigen::MatrixXd split_inverse(const Eigen::MatrixXd& interaction, const std::vector<bool>& slow, double cut);

}  // namespace aortc::sim
