// The shapes that a loop can correct, as its basis and its control matrix show them.
#pragma once

#include <Eigen/Core>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace aortc::adapt {

struct MirrorRows {
  std::string name;
  Eigen::Index first = 0, actuators = 0;
};

// Modes are scaled to a norm of 1 here, so that nothing depends on how the basis was normalised.
class ControlSpace {
 public:
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  explicit ControlSpace(const Settings& settings);

  const std::vector<MirrorRows>& mirrors() const { return mirrors_; }
  // The norm of each mode of the basis. It turns a modal value into one of the scaled mode.
  const Eigen::VectorXf& mode_sizes() const { return mode_sizes_; }
  // (actuators, modes), after the mirrors' dead actuators, slaving and piston removal.
  const Matrix& shapes() const { return shapes_; }
  // (actuators, modes): each row has the modes that come nearest to a poke of that actuator.
  const Matrix& duals() const { return duals_.size() > 0 ? duals_ : shapes_; }

  // For each actuator, the part of its poke that the basis can make, from 0 to 1.
  const Eigen::VectorXf& leverages() const { return leverages_; }
  // The same, less what the control matrix has dropped.
  const Eigen::VectorXf& seen_leverages() const { return seen_leverages_; }
  // For each actuator, the variance that white noise on the slopes gives its command, over its leverage.
  const Eigen::VectorXf& noise_levels() const { return noise_levels_; }

  // For each mode, the part of it that the control matrix gives back in that mode, from 0 to 1.
  const Eigen::VectorXf& seen_shares() const { return seen_shares_; }
  // The part of each column of modal values that the control matrix can give.
  Eigen::MatrixXf seen_part(const Eigen::MatrixXf& modal) const;
  // Frees the largest table, after which seen_part() may not be called.
  void finish_setup() { seen_factor_ = {}; }

 private:
  void read_shapes(const Settings& settings);
  void find_duals();
  void study_matrix(const Settings& settings);

  std::vector<MirrorRows> mirrors_;
  Matrix shapes_, duals_;  // the duals are left empty where they equal the shapes
  Eigen::VectorXf mode_sizes_, leverages_, seen_leverages_, seen_shares_, noise_levels_;
  Eigen::MatrixXf seen_factor_;  // Cholesky's, of the matrix times its transpose plus the ridge
  float seen_ridge_ = 0;
};

}  // namespace aortc::adapt
