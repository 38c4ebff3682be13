// Measures the loop's frame rate over a sliding window, and holds the one rule for a rate that is far from
// nominal. It is told the time, so it can be tested alone.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

namespace aortc {

class RateMeter {
 public:
  // Call it many times a second with the count of processed frames. A new `nominal_hz` starts a new window.
  void sample(uint64_t frames, double nominal_hz, int64_t now_ns);

  // There is none until a whole window has passed since the first frame.
  std::optional<double> rate_hz() const { return rate_hz_; }
  bool is_off_nominal() const;

 private:
  struct Sample {
    int64_t time_ns;
    uint64_t frames;
  };

  std::deque<Sample> samples_;
  double nominal_hz_ = 0;
  std::optional<double> rate_hz_;
};

}  // namespace aortc
