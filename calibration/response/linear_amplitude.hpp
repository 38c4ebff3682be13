// Finds an amplitude at which the sensor is linear, by comparing a few pokes with the same at half the size.
#pragma once

#include "calibration/response/push_pull.hpp"

namespace aortc::calibration::response {

// Averaging ends at this noise, as a fraction of the signal.
inline constexpr double kWantedNoise = 0.02;
// A response that is further than this from linear is not used.
inline constexpr double kMostNonlinearity = 0.1;

// Makes the patterns of a measurement for the amplitudes of this headroom, which must outlive them.
using PatternMaker = std::function<Patterns(const PokeHeadroom&)>;

// A few of the patterns, spread evenly over those that are played, and as large as the limits let them be.
std::vector<Shape> trial_pokes(const PokeHeadroom& headroom, const PatternMaker& make);

struct AmplitudeTrial {
  float scale = 1;            // of the headroom's amplitudes
  bool seen = true;           // whether the response stood out from the noise
  double nonlinearity = NAN;  // the response's rms error as a fraction; NaN if it could not be measured
  double least_nonlinearity = 0, most_nonlinearity = 0;  // two standard errors either way
  double noise = 0;  // as a fraction, that the plan's own frames and repeats would give

  bool exceeds(double tolerance) const {
    return least_nonlinearity > tolerance || nonlinearity > 2 * tolerance;
  }
};

// The scale at which find_linear_amplitude() begins. It moves nothing.
float first_trial_scale(PokeDriver& driver, const PokeHeadroom& headroom, const PatternMaker& make);

// Tries an amplitude that was given. Otherwise searches for one that balances noise against nonlinearity, and
// returns the best trial, which the caller must judge.
AmplitudeTrial find_linear_amplitude(PokeDriver& driver, const PokeHeadroom& headroom,
                                     const PatternMaker& make, const PushPullPlan& plan);

}  // namespace aortc::calibration::response
