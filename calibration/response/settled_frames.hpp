// Averages the slopes of a push or a pull once the mirror has settled, and detects pairs in which it had not.
#pragma once

#include <array>
#include <deque>

#include "calibration/response/poke_driver.hpp"

namespace aortc::calibration::response {

// The frames of one push or pull in which the slopes show a mirror that stands still.
class SettledFrames {
 public:
  void take(const Look& look, int64_t wait_frames);

  Shape command;
  Eigen::VectorXf mean;
  double squares = 0;  // about the mean, over all slopes
  int64_t frames = 0;

 private:
  uint64_t arrival_frame_ = 0;
  int64_t looks_ = 0, extra_wait_ = 0;
};

using PushPullPair = std::array<SettledFrames, 2>;

// Detects a command that reached the mirror late. Telemetry does not show that, but the scatter of the slopes
// does.
class UnsteadyPairDetector {
 public:
  // Whether the slopes changed within the push or the pull by enough to matter, and by far more than in
  // recent ones.
  bool is_unsteady(const PushPullPair& halves);

 private:
  std::deque<double> recent_variances_;
};

}  // namespace aortc::calibration::response
