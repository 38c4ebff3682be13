// Finds a mode's best integrator by replaying its data under many gains at once.
#pragma once

#include "adapt/fit/mode_data.hpp"

namespace aortc::adapt {

// A value for each of the gains that are tried.
using GainTrials = Eigen::Array<float, 32, 1>;

ModeLaw integrator(double gain, double leak);

// Rising gains, with the optical gain in them. The highest just keeps the margins at this delay.
GainTrials trial_gains(double delay_frames);

// The sums of squares that ModeData::sensed would have had under each, before the frame `split` and from it
// on.
struct GainReplay {
  GainTrials before = GainTrials::Zero(), after = GainTrials::Zero();
};
GainReplay replay_gains(const ModeData& data, const Stretches& stretches, Eigen::Index split,
                        const GainTrials& gains, double leak);

}  // namespace aortc::adapt
