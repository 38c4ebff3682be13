#include "adapt/fit/mode_data.hpp"

#include <algorithm>
#include <cmath>

namespace aortc::adapt {
namespace {

Series widened(std::span<const float> values) {
  return Eigen::Map<const Eigen::VectorXf>(values.data(), std::ssize(values)).cast<double>();
}

}  // namespace

Stretches usable_stretches(const ModalBlock& block, double delay_frames, size_t from, size_t to) {
  const size_t lead = kPredictorTaps + 2 * ModePlant{delay_frames}.lead_frames();
  Stretches stretches;
  for (const Run& run : block.runs) {
    const auto first = static_cast<Eigen::Index>(std::max(run.first + lead, from));
    const auto end = static_cast<Eigen::Index>(std::min(run.first + run.frames, to));
    if (first < end) stretches.push_back({first, end - first});
  }
  return stretches;
}

Eigen::Index frame_count(const Stretches& stretches) {
  Eigen::Index frames = 0;
  for (const Stretch& stretch : stretches) frames += stretch.frames;
  return frames;
}

ModeData::ModeData(const ModalBlock& block, size_t mode, const ModePlant& its_plant, double held)
    : plant(its_plant),
      sensed(widened(block.sensed_of(mode)).array() / plant.optical_gain - held),
      applied(widened(block.applied_of(mode)).array() - held),
      open_loop(sensed - filtered(applied, lag_taps(plant.delay_frames))) {}

double ModeData::noise_variance(const Stretches& stretches) const {
  const Series fourth_difference = (Series(5) << 1, -4, 6, -4, 1).finished().normalized();
  const Series rough = filtered(open_loop, fourth_difference);
  return lag_products(rough, rough, stretches, 1)[0] / static_cast<double>(frame_count(stretches));
}

double ModeData::replayed(const ModeLaw& law, const Stretches& whole, const Stretches& scored) const {
  constexpr Eigen::Index kWarmUpFrames = 128;
  const Series lag = lag_taps(plant.delay_frames).reverse();
  const Series on_sensed = plant.optical_gain * law.numerator.reverse();
  const Series on_applied = law.denominator.tail(law.denominator.size() - 1).reverse();
  Series residual = sensed, command = applied;
  double sum = 0;
  for (const Stretch& stretch : scored) {
    const auto around = std::ranges::upper_bound(whole, stretch.first, {}, &Stretch::end);
    for (Eigen::Index at = std::max(around->first, stretch.first - kWarmUpFrames); at < stretch.end(); ++at) {
      residual[at] = open_loop[at] + lag.dot(command.segment(at + 1 - lag.size(), lag.size()));
      command[at] = -on_sensed.dot(residual.segment(at + 1 - on_sensed.size(), on_sensed.size())) -
                    on_applied.dot(command.segment(at - on_applied.size(), on_applied.size()));
    }
    sum += residual.segment(stretch.first, stretch.frames).squaredNorm();
  }
  return std::isfinite(sum) ? sum : INFINITY;
}

Series filtered(const Series& series, const Series& taps) {
  Series result = Series::Zero(series.size());
  for (Eigen::Index age = 0; age < std::min(taps.size(), series.size()); ++age) {
    if (taps[age] != 0) result.tail(series.size() - age) += taps[age] * series.head(series.size() - age);
  }
  return result;
}

Series lag_products(const Series& leading, const Series& lagging, const Stretches& stretches,
                    Eigen::Index lags) {
  Series sums = Series::Zero(lags);
  for (const auto& [first, frames] : stretches) {
    for (Eigen::Index lag = 0; lag < lags; ++lag)
      sums[lag] += leading.segment(first, frames).dot(lagging.segment(first - lag, frames));
  }
  return sums;
}

Eigen::MatrixXd lag_covariance(const Series& series, const Stretches& stretches, Eigen::Index lags) {
  Eigen::MatrixXd sums(lags, lags);
  sums.col(0) = lag_products(series, series, stretches, lags);
  for (Eigen::Index column = 1; column < lags; ++column) {
    for (Eigen::Index row = column; row < lags; ++row) {
      // One step down a diagonal moves each stretch back by a frame.
      double sum = sums(row - 1, column - 1);
      for (const Stretch& stretch : stretches) {
        sum += series[stretch.first - row] * series[stretch.first - column] -
               series[stretch.end() - row] * series[stretch.end() - column];
      }
      sums(row, column) = sum;
    }
  }
  return sums.selfadjointView<Eigen::Lower>();
}

}  // namespace aortc::adapt
