#pragma once

#include "calibration/feedback/loop_model.hpp"

namespace aortc::calibration::feedback {

// A periodic sum of tones with a peak of 1. They lie on odd harmonics, clear of each other's squares.
struct Multisine {
  // Tones that the law should reject well are made stronger, since little of them will be left to measure.
  Multisine(size_t period_frames, const std::optional<Law>& law);

  double largest_step() const;

  std::vector<size_t> harmonics;
  std::vector<Complex> amplitudes;
  std::vector<double> values;  // one for each frame of the period
};

// Gathers a signal's answer to a multisine. It uses the steps between neighbouring frames, in which slow
// turbulence is small, so that a gap does not spread it over all tones.
class ToneFit {
 public:
  // Over several periods there are frequencies close beside each tone, which show its noise.
  static constexpr size_t kFoldedPeriods = 4;

  explicit ToneFit(const Multisine& multisine)
      : multisine_(multisine), sums_(kFoldedPeriods * multisine.values.size()), counts_(sums_.size()) {}

  // Returns whether it followed the frame before, and so counts.
  bool add(uint64_t frame, double value);
  // The signal over the multisine, by least squares. Throws if too much of the period was never seen.
  std::vector<Rejection> ratios() const;

 private:
  double noise_near(size_t harmonic, std::span<const double> leftovers) const;

  const Multisine& multisine_;
  std::vector<double> sums_, counts_;  // of the steps, by their place in those periods
  std::optional<uint64_t> next_frame_;
  double last_value_ = 0;
};

}  // namespace aortc::calibration::feedback
