// Tracks the loop's delay, and the optical gain of each group of modes, from block to block.
#pragma once

#include "adapt/fit/probe_evidence.hpp"

namespace aortc::adapt {

class PlantTracker {
 public:
  PlantTracker(size_t modes, const ModePlant& first_guess);

  void update(const ModalBlock& block, std::span<const ModeLaw> laws_that_ran, size_t threads);
  // Keeps the estimates as guesses, and drops the evidence for them.
  void forget();

  double delay_frames() const { return delay_frames_; }
  bool knows_delay() const { return knows_delay_; }
  ModePlant plant(size_t mode) const;
  // Whether the delay and this mode's optical gain are known well enough to build a law on.
  bool knows(size_t mode) const;
  // One over the relative variance with which the last block alone gave this mode's optical gain.
  double last_information(size_t mode) const { return peculiarities_[mode].last_information; }

 private:
  struct Group {
    size_t first = 0, end = 0;
    ProbeEvidence evidence;
    double optical_gain = 1;
    bool is_known = false;
  };
  // How far a mode's optical gain lies from its group's, which changes slowly if at all.
  struct Peculiarity {
    double factor() const;
    // Takes a block's evidence, scaled so that the group's gain is 1.
    void add(double more_information, double more_score);

    double information = 0, score = 0, last_information = 0;
    // A predictor that is fitted to a mode which the sensor cannot see would drive it to the limits
    // unnoticed.
    bool is_seen = false;
  };

  const Group& group_of(size_t mode) const;
  // Returns whether any estimate moved so far that the evidence must be gathered again.
  bool estimate(std::span<const ProbeEvidence> by_group);
  ProbeEvidence pooled(const Group& group, std::span<const ProbeEvidence> by_mode) const;
  ProbeEvidence remembered(const Group& group, const ProbeEvidence& fresh) const;
  bool contradicts_estimates(std::span<const ProbeEvidence> by_group) const;

  double delay_frames_;
  bool has_estimates_ = false, knows_delay_ = false;
  std::vector<Group> groups_;
  std::vector<Peculiarity> peculiarities_;
  // Each mode's evidence waits here until the delay and its group's gain are known.
  std::vector<ProbeEvidence> unweighed_;
};

}  // namespace aortc::adapt
