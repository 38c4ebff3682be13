// One quantity of a simulated night as a function of simulated time: level stretches, joined by ramps.
#pragma once

#include <vector>

namespace aortc::sim {

class Track {
 public:
  // A logarithmic ramp changes by equal factors in equal times, so neither of its ends may be 0.
  enum class Scale { linear, logarithmic };

  explicit Track(double initial, Scale scale = Scale::linear)
      : scale_(scale), ramps_{{0, 0, initial, initial, 0}} {}

  // Moves from the value at `at_s`, and so cuts short a ramp that is under way. Call it in order of time.
  void move(double at_s, double over_s, double target);

  double at(double time_s) const;
  // The integral from 0, of a linear track. It turns a speed into a distance and a frequency into a phase.
  double integral(double time_s) const;
  double largest() const;

 private:
  struct Ramp {
    double at_s, over_s, from, to;
    double integral_before;
  };
  const Ramp& ramp_at(double time_s) const;

  Scale scale_;
  std::vector<Ramp> ramps_;
};

}  // namespace aortc::sim
