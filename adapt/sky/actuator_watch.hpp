// Finds the actuators that no longer respond, from the part of the probe that the sensor does not see again.
#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "adapt/sky/control_space.hpp"
#include "adapt/sky/sky_watch.hpp"

namespace aortc::adapt {

// A silent actuator takes its own share of the probe out of the sensed modes, which couples modes that a
// healthy loop keeps apart. Each actuator has a CUSUM test for that. The space must outlive this.
class ActuatorWatch {
 public:
  ActuatorWatch(const Settings& settings, const ControlSpace& space);

  void add(const SkyInput& input);
  // Null until a block has had a probe.
  nlohmann::json silent_actuators() const;

 private:
  struct Actuator {
    void take(double gain);

    size_t mirror = 0;
    Eigen::Index row = 0;        // among the actuators of all mirrors
    bool is_judged = false;      // the others are followed only so that their neighbours are not blamed
    bool would_wind_up = false;  // if it were silent
    double evidence = 0;         // the log of the odds that it is silent, kept from 0 to a cap
    double recent_gain = 0;      // the evidence of the latest blocks, uncapped, to choose between neighbours
    bool is_silent = false;
    size_t last_turn = 0;
  };
  struct Echo;

  Echo echo_of(const SkyInput& input) const;
  std::vector<bool> wound_up(const ModalBlock& block) const;
  std::vector<Actuator*> choose_for_turn(Eigen::Index frames);
  bool is_explained_by_neighbour(const Actuator& actuator) const;

  const ControlSpace& space_;
  std::vector<Actuator> actuators_;  // those that the modes move enough
  std::vector<size_t> mirror_of_mode_;
  Eigen::VectorXf is_spread_;  // 1 for a mode that no single actuator makes much of, else 0
  size_t turns_ = 0;
};

}  // namespace aortc::adapt
