// Columns of an interaction matrix, from pushing and pulling actuators, Hadamard patterns or modes.
#pragma once

#include "calibration/response/trusted_responses.hpp"

namespace aortc::calibration::response {

struct Columns {
  Rows values;                         // (actuators of the mirror or modes, slopes): the transpose
  std::vector<Eigen::Index> dead;      // were poked, and the slopes did not show it
  std::vector<Eigen::Index> left_out;  // cannot move by themselves, or have no headroom
  size_t poked = 0;
  Eigen::Index reduced = 0;  // actuators and patterns that were poked by less than the amplitude
  double signal_squares = 0, noise_squares = 0;  // over all that was poked
  Quality quality;                               // of one mirror, or of the modes
};

Columns measure_actuators(PokeDriver& driver, const PokeHeadroom& headroom, const MirrorParameters& mirror,
                          bool hadamard, const PushPullPlan& plan);
// `basis` is (actuators of all mirrors, modes).
Columns measure_modes(PokeDriver& driver, const PokeHeadroom& headroom, const Array& basis,
                      const PushPullPlan& plan);

}  // namespace aortc::calibration::response
