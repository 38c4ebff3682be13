#include "adapt/fit/probe_evidence.hpp"

#include <Eigen/Cholesky>
#include <cmath>

namespace aortc::adapt {
namespace {

// The taps that leave of a series only what its past does not predict.
Series whitening_taps(const Series& series, const Stretches& stretches) {
  constexpr Eigen::Index kOrder = 10;
  constexpr double kRidge = 1e-10;
  Eigen::MatrixXd sums = lag_covariance(series, stretches, kOrder + 1);
  sums.diagonal() *= 1 + kRidge;
  Series taps = Series::Ones(kOrder + 1);
  taps.tail(kOrder) = -sums.bottomRightCorner(kOrder, kOrder).ldlt().solve(sums.col(0).tail(kOrder));
  return taps;
}

}  // namespace

ProbeEvidence::ProbeEvidence(const ModalBlock& block, size_t mode, const ModePlant& guess,
                             const ModeLaw& law_that_ran) {
  constexpr Eigen::Index kLags = Lags::SizeAtCompileTime;
  const auto probe = block.probe_of(mode);
  const Stretches stretches = usable_stretches(block, guess.delay_frames, 0, block.frames);
  const ModeData data(block, mode, guess, 0);
  // A mode whose mirror is paused gets no probe, and would seem to confirm any guess.
  if (probe.empty() || stretches.empty() || data.applied.minCoeff() == data.applied.maxCoeff()) return;

  const Series whitening = whitening_taps(data.open_loop, stretches);
  const Series unexplained = guess.optical_gain * filtered(data.open_loop, whitening);
  // The part of the commands that the probe caused, whitened alike.
  Series caused =
      filtered(Eigen::Map<const Eigen::VectorXf>(probe.data(), std::ssize(probe)).cast<double>(), whitening);
  // The loop did run, so a guess under which it could not have is too high.
  ModePlant stable = guess;
  for (int halvings = 0; halvings < 4 && !is_stable(law_that_ran, stable); ++halvings)
    stable.optical_gain /= 2;
  caused = recursively_filtered(std::move(caused), characteristic(law_that_ran, stable));

  const double weight =
      static_cast<double>(frame_count(stretches)) / lag_products(unexplained, unexplained, stretches, 1)[0];
  const Series own = weight * lag_products(caused, caused, stretches, kLags);
  Lags sums = weight * lag_products(unexplained, caused, stretches, kLags);
  const Series response = guess.optical_gain * lag_taps(guess.delay_frames);
  for (Eigen::Index lag = 0; lag < kLags; ++lag) {
    for (Eigen::Index at = 0; at < response.size(); ++at) sums[lag] += response[at] * own[std::abs(lag - at)];
  }
  if (!sums.allFinite()) return;
  diagonal = own[0];
  beside_diagonal = own[1];
  slope = sums;
}

void ProbeEvidence::add(const ProbeEvidence& other, double weight) {
  diagonal += weight * other.diagonal;
  beside_diagonal += weight * other.beside_diagonal;
  slope += weight * other.slope;
}

double ProbeEvidence::information(double delay_frames) const {
  const double late = ModePlant{delay_frames}.late_share();
  return diagonal - 2 * late * (1 - late) * (diagonal - beside_diagonal);
}

double ProbeEvidence::score(double delay_frames) const {
  const ModePlant plant{delay_frames};
  const auto whole = static_cast<Eigen::Index>(plant.whole_frames());
  return std::lerp(slope[whole], slope[whole + 1], plant.late_share());
}

double ProbeEvidence::chi_squared(const ModePlant& plant) const {
  return plant.optical_gain *
         (plant.optical_gain * information(plant.delay_frames) - 2 * score(plant.delay_frames));
}

}  // namespace aortc::adapt
