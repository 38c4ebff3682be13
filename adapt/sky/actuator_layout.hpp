// Where a mirror's actuators lie: from its map, or as a guess that the turbulence must then confirm.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "config/settings.hpp"

namespace aortc::adapt {

// A square lattice, whose unit is the pitch.
struct ActuatorLayout {
  static constexpr int kEmpty = -1;

  Eigen::MatrixXi cells;  // the actuator in each row and column, or kEmpty
  bool is_guess = false;
};

// The map, or nothing if that is not a filled square lattice. For a mirror without one, the usual squares and
// discs of that many actuators, numbered row by row.
std::vector<ActuatorLayout> possible_layouts(const Settings& settings, const std::string& mirror);

}  // namespace aortc::adapt
