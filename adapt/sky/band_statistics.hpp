// Averages, over the latest blocks, how strong one spatial band of the turbulence is and how fast it changes.
#pragma once

#include <Eigen/Core>
#include <span>

#include "adapt/sky/lines.hpp"
#include "adapt/sky/series.hpp"
#include "adapt/sky/spectra.hpp"

namespace aortc::adapt {

// What the figures of the telescope need from a block.
struct BlockAnalysis {
  const LoopSeries& series;
  const Segments& segments;
  std::span<const VibrationLine> lines;
};

class BandStatistics {
 public:
  BandStatistics() = default;
  // Of one block. `patterns` is that of a SpatialBand.
  BandStatistics(const BlockAnalysis& block, const Eigen::MatrixXf& patterns);
  // Adds later blocks, and multiplies the weight of those so far by `kept`.
  void append(const BandStatistics& later, double kept);

  // The patterns' mean variance, without noise, vibration lines and what is static.
  double variance() const;
  // The same without each block's own mean, which does not depend on the number of blocks. 0 for none.
  double variance_within_blocks() const { return frames_ > 0 ? within_blocks_ / frames_ : 0; }
  // The variance that was taken for noise and lines.
  double removed_variance() const { return removed_ / frames_; }
  // The number of frames that an even average would need to be as steady.
  double effective_frames() const { return frames_ * frames_ / squared_weights_; }
  // Frozen flow at v pitches a frame gives a band of f cycles a pitch the autocorrelation J0(2 pi f v lag).
  // This is f v, or 0 if it cannot be told.
  double cycles_per_frame() const;

 private:
  static constexpr int kLags = 22;

  // All are sums over frames, in which older blocks count less.
  double frames_ = 0, squared_weights_ = 0;
  double squares_ = 0, removed_ = 0, within_blocks_ = 0;
  Eigen::ArrayXd sums_;  // for each pattern
  Eigen::ArrayXd pairs_ = Eigen::ArrayXd::Zero(kLags), squared_steps_ = Eigen::ArrayXd::Zero(kLags);
};

}  // namespace aortc::adapt
