// What a mode's answer to the probe says about the delay and the optical gain. Only the probe is independent
// of the turbulence, so a fit of the residual to the commands themselves would find the law and not the
// plant.
#pragma once

#include "adapt/fit/mode_data.hpp"
#include "base/limits.hpp"

namespace aortc::adapt {

// A weighted least-squares problem for the plant's response h to a command, frame by frame. Its chi-squared
// is h' * M * h - 2 * slope' * h, up to a constant. A plant has two neighbouring terms, so three diagonals of
// M do.
struct ProbeEvidence {
  using Lags = Eigen::Array<double, kMaxDelayFrames + 2, 1>;

  ProbeEvidence() = default;
  // `guess` need only be near the plant: the result is exact to first order in the difference.
  ProbeEvidence(const ModalBlock& block, size_t mode, const ModePlant& guess, const ModeLaw& law_that_ran);

  void add(const ProbeEvidence& other, double weight = 1);
  // One over the variance of the optical gain at this delay, and the best optical gain times that.
  double information(double delay_frames) const;
  double score(double delay_frames) const;
  double chi_squared(const ModePlant& plant) const;

  double diagonal = 0, beside_diagonal = 0;
  Lags slope = Lags::Zero();
};

}  // namespace aortc::adapt
