#include "adapt/fit/mode_law.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/control/iir.hpp"

namespace aortc::adapt {

Series polynomial_product(const Series& first, const Series& second) {
  Series product = Series::Zero(first.size() + second.size() - 1);
  for (Eigen::Index at = 0; at < second.size(); ++at) product.segment(at, first.size()) += second[at] * first;
  return product;
}

Series polynomial_sum(const Series& first, const Series& second) {
  Series sum = Series::Zero(std::max(first.size(), second.size()));
  sum.head(first.size()) += first;
  sum.head(second.size()) += second;
  return sum;
}

Series lag_taps(double delay_frames) {
  const ModePlant plant{delay_frames};
  const auto whole = static_cast<Eigen::Index>(plant.whole_frames());
  Series taps = Series::Zero(whole + (plant.late_share() > 0 ? 2 : 1));
  taps[taps.size() - 1] = plant.late_share();
  taps[whole] = 1 - plant.late_share();
  return taps;
}

std::vector<double> margin_delays(double delay_frames) {
  // A command cannot show in the frame that it was made from.
  const double shortest = std::max(1.0, delay_frames - kDelayMarginFrames);
  const double longest = delay_frames + kDelayMarginFrames;
  return {shortest, std::floor(longest), longest};
}

Series characteristic(const ModeLaw& law, const ModePlant& plant) {
  return polynomial_sum(law.denominator,
                        polynomial_product(law.numerator, plant.optical_gain * lag_taps(plant.delay_frames)));
}

bool is_stable(const ModeLaw& law, const ModePlant& plant) {
  const Series polynomial = characteristic(law, plant);
  return roots_within_unit_circle({polynomial.begin(), polynomial.end()});
}

bool keeps_margins(const ModeLaw& law, const ModePlant& plant) {
  for (const double delay_frames : margin_delays(plant.delay_frames)) {
    for (const double factor : {kLeastGainFactor, 1.0, kMostGainFactor}) {
      if (!is_stable(law, {delay_frames, factor * plant.optical_gain})) return false;
    }
  }
  return true;
}

WhiteResponse white_response(const ModeLaw& law, const ModePlant& plant) {
  constexpr Eigen::Index kResponseFrames = 512;
  const Series to_mirror =
      polynomial_product(recursively_filtered(Series::Unit(kResponseFrames, 0), characteristic(law, plant)),
                         lag_taps(plant.delay_frames));
  return {to_mirror.squaredNorm(),
          polynomial_product(to_mirror, plant.optical_gain * law.numerator).squaredNorm()};
}

Series recursively_filtered(Series series, const Series& denominator) {
  const Eigen::Index order = denominator.size() - 1;
  const Series oldest_first = denominator.tail(order).reverse();
  for (Eigen::Index at = 1; at < series.size(); ++at) {
    const Eigen::Index known = std::min(at, order);
    series[at] -= oldest_first.tail(known).dot(series.segment(at - known, known));
  }
  return series;
}

}  // namespace aortc::adapt
