// Notices, frame by frame, that the residual has risen well above what the last block had.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace aortc::adapt {

class ResidualWatch {
 public:
  explicit ResidualWatch(double rate_hz) : slow_frames_(std::max(kSlowS * rate_hz, kFewestSlowFrames)) {}

  // `level` is a mean square, summed over the modes.
  void expect(double level) { expected_ = level; }
  // Until the next expect(), nothing counts as a rise.
  void rest() { expected_ = INFINITY; }

  bool has_risen(double sum_of_squares) {
    slow_mean_ += (sum_of_squares - slow_mean_) / slow_frames_;
    fast_mean_ += (sum_of_squares - fast_mean_) / kFastFrames;
    return slow_mean_ > kSlowRise * expected_ || fast_mean_ > kFastRise * expected_;
  }

 private:
  static constexpr double kSlowS = 0.25, kFewestSlowFrames = 100, kSlowRise = 2;
  // An unstable mode grows so fast that the slow mean would leave it to the daemon's fault.
  static constexpr double kFastFrames = 24, kFastRise = 6;

  double slow_frames_;
  double expected_ = INFINITY, slow_mean_ = 0, fast_mean_ = 0;
};

}  // namespace aortc::adapt
