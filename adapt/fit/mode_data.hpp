// One mode of a block, ready to be fitted to, and the sums over its frames that the fits share.
#pragma once

#include "adapt/fit/mode_law.hpp"

namespace aortc::adapt {

// The frames from `first`, as Eigen counts them.
struct Stretch {
  Eigen::Index first = 0, frames = 0;
  Eigen::Index end() const { return first + frames; }
};
using Stretches = std::vector<Stretch>;

// The frames of a block that have enough of their run before them for any law, within [from, to).
Stretches usable_stretches(const ModalBlock& block, double delay_frames, size_t from, size_t to);
Eigen::Index frame_count(const Stretches& stretches);

struct ModeData {
  // `held` is the mode's part of the NCPA shape, which is taken out of `sensed` and `applied`.
  ModeData(const ModalBlock& block, size_t mode, const ModePlant& its_plant, double held);

  // The mean square of the residual, with the sensor's noise and without the optical gain.
  double level() const { return sensed.squaredNorm() / static_cast<double>(sensed.size()); }
  // The variance of the sensor's noise, in the same units. Power near half the frame rate counts as noise.
  double noise_variance(const Stretches& stretches) const;
  // The sum of squares that `sensed` would have had under this law. Each stretch starts a little early, from
  // what really happened, where the run allows.
  double replayed(const ModeLaw& law, const Stretches& whole, const Stretches& scored) const;

  ModePlant plant;
  Series sensed;  // divided by the optical gain
  Series applied, open_loop;
  // The variance of the errors that a saturating sensor is taken to add. No fit can tell them from
  // turbulence, so every law is charged for passing them on, as if they were further white noise.
  double distortion = 0;
};

// The series through these taps, with zeros before its start.
Series filtered(const Series& series, const Series& taps);

// Element k is the sum of leading[t] * lagging[t - k].
Series lag_products(const Series& leading, const Series& lagging, const Stretches& stretches,
                    Eigen::Index lags);
// Element (j, k) is the sum of series[t - j] * series[t - k]. Unlike a Toeplitz estimate it is exact at the
// ends, which matters where turbulence is a million times the part of it that cannot be predicted.
Eigen::MatrixXd lag_covariance(const Series& series, const Stretches& stretches, Eigen::Index lags);

}  // namespace aortc::adapt
