// Replays a closed-loop recording with other integrator gains, to predict the residual that each would leave.
#pragma once

#include <Eigen/Core>

#include "calibration/feedback/loop_model.hpp"
#include "calibration/feedback/recording.hpp"

namespace aortc::calibration::feedback {

// A value for each of the gains that are tried side by side.
using Trials = Eigen::Array<double, 48, 1>;

struct IntegratorLoop {
  Plant plant;
  double leak = 0;
  std::optional<double> assumed_delay_frames;  // by pseudo-open loop
};

// The highest gain, up to 1, that keeps both margins. It is 0 if none does.
double highest_safe_gain(const IntegratorLoop& loop, double gain_margin_db, double phase_margin_deg);

// The mean square that the sensor would have reported for one mode at each gain. It exceeds the true residual
// by the frame's own noise, which is the same for all gains, so both have their minimum at the same gain.
Trials replayed_variances(const Recording& recording, size_t mode, const IntegratorLoop& loop,
                          const Trials& gains);

}  // namespace aortc::calibration::feedback
