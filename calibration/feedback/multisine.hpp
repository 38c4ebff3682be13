// The multisine signal that probes the closed loop, and the least-squares fit of the response at each tone.
#pragma once

#include "calibration/feedback/loop_model.hpp"

namespace aortc::calibration::feedback {

// A periodic sum of tones with a peak of 1. The tones lie on odd harmonics, so that quadratic distortion,
// which falls on even ones, does not disturb them.
struct Multisine {
  // Tones that the law should reject well are made stronger, since little of them will be left to measure.
  Multisine(size_t period_frames, const std::optional<Law>& law);

  double largest_step() const;

  std::vector<size_t> harmonics;
  std::vector<Complex> amplitudes;
  std::vector<double> values;  // one for each frame of the period
};

// Accumulates a signal's response to a multisine. It fits the differences between consecutive frames, in
// which slow turbulence is small, so that a gap in the data does not spread turbulence over all tones.
class ToneFit {
 public:
  // Folding over several periods gives frequency bins between the tones, from which the noise is estimated.
  static constexpr size_t kFoldedPeriods = 4;

  explicit ToneFit(const Multisine& multisine)
      : multisine_(multisine), sums_(kFoldedPeriods * multisine.values.size()), counts_(sums_.size()) {}

  // Returns whether the value was used, which it is only if this frame directly follows the previous one.
  bool add(uint64_t frame, double value);
  // The ratio of the signal to the multisine at each tone. Throws if over half of the period was never seen.
  std::vector<Rejection> ratios() const;

 private:
  double noise_near(size_t harmonic, std::span<const double> leftovers) const;

  const Multisine& multisine_;
  std::vector<double> sums_, counts_;  // of the steps, by their place in those periods
  std::optional<uint64_t> next_frame_;
  double last_value_ = 0;
};

}  // namespace aortc::calibration::feedback
