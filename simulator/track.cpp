#include "simulator/track.hpp"

#include <algorithm>
#include <cmath>

namespace aortc::sim {

void Track::move(double at_s, double over_s, double target) {
  ramps_.push_back({at_s, over_s, at(at_s), target, integral(at_s)});
}

const Track::Ramp& Track::ramp_at(double time_s) const {
  return *std::prev(std::ranges::upper_bound(ramps_.begin() + 1, ramps_.end(), time_s, {}, &Ramp::at_s));
}

double Track::at(double time_s) const {
  const Ramp& ramp = ramp_at(time_s);
  if (time_s >= ramp.at_s + ramp.over_s) return ramp.to;
  const double progress = (time_s - ramp.at_s) / ramp.over_s;
  if (scale_ == Scale::logarithmic) return ramp.from * std::pow(ramp.to / ramp.from, progress);
  return std::lerp(ramp.from, ramp.to, progress);
}

double Track::integral(double time_s) const {
  const Ramp& ramp = ramp_at(time_s);
  const double moving_s = std::min(time_s - ramp.at_s, ramp.over_s);
  const double level_s = time_s - ramp.at_s - moving_s;
  return ramp.integral_before + moving_s * (ramp.from + at(time_s)) / 2 + level_s * ramp.to;
}

double Track::largest() const { return std::ranges::max(ramps_, {}, &Ramp::to).to; }

}  // namespace aortc::sim
