// Simulates a DM with Gaussian influence functions, or a tip-tilt mirror if there are two actuators.
#pragma once

#include <optional>

#include "simulator/modes.hpp"

namespace aortc::sim {

// Where a mirror's actuators lie on a grid that is centred on the pupil.
struct ActuatorGrid {
  size_t columns = 0, rows = 0;
  std::vector<uint32_t> cells;  // of each actuator, row by row; one beyond the grid moves nothing

  // The points of a square grid nearest its middle, numbered row by row.
  static ActuatorGrid round(size_t actuators);
};

class Mirror {
 public:
  static constexpr double kCoupling = 0.2;  // how far an actuator moves the surface at its neighbour

  // `flat_um` is the command, one value for each actuator, at which the surface is flat.
  Mirror(const Pupil& pupil, std::vector<float> flat_um, ActuatorGrid grid);

  size_t actuators() const { return flat_um_.size(); }
  std::span<const float> flat_um() const { return flat_um_; }
  void add_shape(std::span<const float> command_um, Wavefront& wavefront) const;
  // Puts a deformable mirror that far along x from the middle of the pupil.
  void shift_to(double pitches);

 private:
  // One line of actuators' influence along one axis: a weight for each node from `first` on.
  struct Profile {
    size_t first = 0;
    std::vector<float> weights;
  };
  static Profile profile_at(double position_nodes, double pitch_nodes, size_t nodes);
  std::vector<Profile> profiles(size_t lines, size_t nodes, double shift_pitches) const;

  std::vector<float> flat_um_;
  size_t columns_;
  ActuatorGrid grid_;
  double pitch_nodes_ = 0;
  double shift_pitches_ = 0;
  std::vector<Profile> across_, down_;
  std::optional<Modes> tip_tilt_;
};

}  // namespace aortc::sim
