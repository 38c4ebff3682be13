// One mode's linear law, and what it does in a loop with a given plant.
#pragma once

#include <Eigen/Core>

#include "adapt/model/modal_block.hpp"

namespace aortc::adapt {

inline constexpr Eigen::Index kPredictorTaps = 32;
// Every law must be stable over these errors of the measured plant.
inline constexpr double kLeastGainFactor = 0.5, kMostGainFactor = 1.4, kDelayMarginFrames = 0.5;

// The coefficients of a polynomial in 1 / z, or a value for each frame of a block.
using Series = Eigen::VectorXd;

// The values are the letters in the report on the sky.
enum class LawKind : char { operators = 'o', integrator = 'i', predictor = 'p' };

// denominator * applied = -numerator * sensed, where the denominator begins with 1.
struct ModeLaw {
  LawKind kind = LawKind::operators;
  Series numerator, denominator;
};

Series polynomial_product(const Series& first, const Series& second);
Series polynomial_sum(const Series& first, const Series& second);
// How a command shows in the frames that follow it.
Series lag_taps(double delay_frames);
// The delays at which a law must be checked. Between them the lag's taps change linearly.
std::vector<double> margin_delays(double delay_frames);

// The closed loop's poles are the roots of this. Its inverse leads from the probe to the command.
Series characteristic(const ModeLaw& law, const ModePlant& plant);
bool is_stable(const ModeLaw& law, const ModePlant& plant);
// Whether it is stable over the whole range of the margins.
bool keeps_margins(const ModeLaw& law, const ModePlant& plant);

// The variance on the mirror for each unit of variance in the probe, and in the noise of pseudo-open-loop
// data.
struct WhiteResponse {
  double probe_gain = 0, noise_gain = 0;
};
WhiteResponse white_response(const ModeLaw& law, const ModePlant& plant);

// The series through 1 / denominator, from rest.
Series recursively_filtered(Series series, const Series& denominator);

}  // namespace aortc::adapt
