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

// Telemetry does not show a command that was held up on its way to the mirror, but the slopes do.
class ScatterWatch {
 public:
  // Whether the slopes changed within a pose by enough to matter, and by far more than in recent ones.
  bool is_unsteady(const PushPullPair& poses);

 private:
  std::deque<double> recent_variances_;
};

}  // namespace aortc::calibration::response
