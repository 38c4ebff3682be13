// The running mean and standard deviation of a series of values, by Welford's algorithm.
#pragma once

#include <cmath>
#include <cstdint>

namespace aortc::calibration {

class RunningMoments {
 public:
  void add(double value) {
    const double departure = value - mean_;
    mean_ += departure / static_cast<double>(++count_);
    squares_ += departure * (value - mean_);
  }

  int64_t count() const { return count_; }
  float mean() const { return static_cast<float>(mean_); }
  float deviation() const {
    return count_ > 1 ? static_cast<float>(std::sqrt(squares_ / static_cast<double>(count_ - 1))) : 0;
  }

 private:
  int64_t count_ = 0;
  double mean_ = 0, squares_ = 0;
};

}  // namespace aortc::calibration
