// Fits a mode's predictor by least squares, among those that keep the margins.
//
// With W the predictor and D the lag, the law is applied = -W * (sensed / assumed gain - D * applied). If the
// sensor really has r times that gain and the lag D', the loop's poles are the roots of 1 + W * (r * D' - D).
// They lie inside the unit circle if its real part is positive all round it. That is linear in W and in r *
// D', so holding it at the corners of the margins holds it everywhere between them.
#pragma once

#include <optional>

#include "adapt/fit/mode_data.hpp"

namespace aortc::adapt {

// The sum of squares that the taps w leave is energy - 2 * cross.dot(w) + w.dot(gram * w).
struct NormalEquations {
  NormalEquations() = default;
  NormalEquations(const ModeData& data, const Stretches& stretches);

  void add(const NormalEquations& other, double weight = 1);
  double sum_of_squares(const Series& taps) const;

  Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(kPredictorTaps, kPredictorTaps);
  Series cross = Series::Zero(kPredictorTaps);
  double energy = 0;
};

struct PredictorBounds {
  double assumed_gain = 1;  // the optical gain that the law makes up for
  // The most that the taps may sum to. From 1 up the law itself would not forget, so that whatever the sensor
  // misses would build up on the mirror.
  double most_retention = 1;
};

// Any thread may call it.
class PredictorFit {
 public:
  explicit PredictorFit(double delay_frames);

  // Fits to `training`, and to the mode's `memory` of earlier blocks unless that spoils the fit to `test`.
  // Both parts then join the memory. Returns nothing if the data have no signal.
  std::optional<ModeLaw> fit(const ModeData& data, const Stretches& training, const Stretches& test,
                             const PredictorBounds& bounds, NormalEquations& memory) const;

 private:
  std::optional<Series> fit_with_margins(const NormalEquations& equations, Eigen::Index taps,
                                         double gain_ratio, double most_retention) const;

  const double delay_frames_;
  Eigen::MatrixXd cosines_, sines_;  // the real and imaginary parts of each tap's response, at each frequency
  Eigen::ArrayXcd lag_;
  std::vector<Eigen::ArrayXcd> margin_lags_;
};

}  // namespace aortc::adapt
