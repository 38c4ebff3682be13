// Turns each block of a closed loop into the laws for the next. It talks to no daemon.
#pragma once

#include "adapt/fit/integrator_fit.hpp"
#include "adapt/fit/pace.hpp"
#include "adapt/fit/plant_tracker.hpp"
#include "adapt/fit/predictor_fit.hpp"

namespace aortc::adapt {

// What the operator has configured, for each mode.
struct OperatorLaws {
  bool controls(size_t mode) const { return !laws[mode].numerator.isZero(0); }

  std::vector<ModeLaw> laws;
  std::vector<double> leaks;
  bool are_integrators = true;
  bool sensor_saturates = false;  // as all optical ones do
};

struct TunerOptions {
  ModePlant guess;
  bool fits_predictors = true;
  // A survey changes no loop. It therefore takes every step at once, and believes the guess if it has no
  // probe.
  bool is_survey = false;
  size_t threads = 1;
};

// What the loop ran during a block, and what is wanted of the next.
struct Situation {
  std::vector<ModeLaw> laws;
  Series held_modes, ncpa_modes;
  bool may_change_laws = true;
  Eigen::ArrayXf
      held_products;  // what the sensor should see of the held shape; may be empty if there is none
};

// The variance that each law leaves on the held-out frames, with the sensor's noise, summed over the modes.
struct Comparison {
  void add(const Comparison& other, double weight = 1);

  double as_run = 0, operators = 0, best_gains = 0, chosen = 0;
  GainTrials single_gains = GainTrials::Zero();
};

struct Proposal {
  std::vector<ModeLaw> laws;
  std::vector<ModePlant> plants;
  std::vector<float> probe_sizes, probe_sizes_in_fallback;
  Series held_modes;

  size_t known_modes = 0;  // those that are controlled, and whose plant is known
  bool retreats = false, is_saturated = false;
  std::vector<double> noise_gains;  // of the laws that ran
  double sensed_level = 0;          // the mean square of the block's residual, in the sensor's own units
  Comparison comparison;
};

class Tuner {
 public:
  Tuner(OperatorLaws operators, const TunerOptions& options);

  Proposal refit(const ModalBlock& block, const Situation& situation);
  // Drops what was learnt of the turbulence. `residual_rose` tells a fallback from a hold.
  void interrupt(bool residual_rose);

 private:
  struct ModeMemory {
    NormalEquations equations;
    GainTrials gain_sums = GainTrials::Zero();
    double assumed_gain = 1;  // the optical gain that its law makes up for
  };
  struct BlockFit;

  bool knows(const ModalBlock& block, size_t mode) const;
  void judge(const ModalBlock& block, const Situation& situation, Proposal& proposal);
  bool step_assumed_gains(const ModalBlock& block);
  Series next_held_modes(const ModalBlock& block, const Situation& situation);
  Comparison choose_law(const BlockFit& fit, const ModeData& data, size_t mode, ModeLaw& law);

  const OperatorLaws operators_;
  const TunerOptions options_;
  PlantTracker tracker_;
  Pace pace_;
  std::vector<ModeMemory> memories_;
  std::vector<double> probe_shares_;
  double remembered_delay_frames_ = 0;
  double ncpa_stride_ = 0;
};

}  // namespace aortc::adapt
