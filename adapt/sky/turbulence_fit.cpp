#include "adapt/sky/turbulence_fit.hpp"

#include <cmath>
#include <numbers>

namespace aortc::adapt {
namespace {

constexpr double kModelError = 0.06;    // of a band's variance, from aliasing and the pupil's edge
constexpr double kRemovalError = 0.05;  // of the variance that was taken for noise and lines
constexpr double kShortOuterScaleM = 15;
constexpr double kUsualCoupling = 0.2, kCouplingSpread = 0.15;
constexpr double kFewestCycles = 2;  // must have blown by, to tell a band from a static aberration
constexpr size_t kFewestBands = 3;
constexpr double kLargestR0Error = 0.065;
constexpr double kLargestMisfit = 4;  // the mean squared error of the bands, over what is expected

// One band's measurement, with a value for each coupling.
struct BandEstimate {
  Eigen::ArrayXd log_strengths;  // of the measured variance over the band's model
  Eigen::ArrayXd pitches_per_frame;
  double weight = 0;  // the inverse variance of a log strength
};

std::optional<BandEstimate> estimate_of(const SpatialBand& band, const BandStatistics& statistics,
                                        double pitch_m, double diameter_pitches) {
  const double cycles = statistics.cycles_per_frame() * statistics.effective_frames();
  if (statistics.variance() <= kRemovalError * statistics.removed_variance() || cycles < kFewestCycles)
    return std::nullopt;
  // The mean that was taken for static also holds this share of the turbulence.
  const double variance = statistics.variance() / (1 - 1 / (std::numbers::pi * cycles));
  const double frequency = band.cycles_per_pitch.mean();
  // The tapered patterns see fresh turbulence each time that the wind has crossed half of the pupil.
  const double samples = band.degrees_of_freedom * (1 + 2 * cycles / (frequency * diameter_pitches));
  const double outer_scale_error = std::pow(pitch_m / frequency / kShortOuterScaleM, 2);
  const double removal_error = kRemovalError * statistics.removed_variance() / variance;
  return BandEstimate{.log_strengths = (variance / band.variances).log(),
                      .pitches_per_frame = statistics.cycles_per_frame() / band.cycles_per_pitch,
                      .weight = 1 / (2 / samples + std::pow(kModelError, 2) + std::pow(outer_scale_error, 2) +
                                     std::pow(removal_error, 2))};
}

}  // namespace

std::optional<Turbulence> fit_turbulence(std::span<const SpatialBand> bands,
                                         std::span<const BandStatistics> statistics, double pitch_m,
                                         double diameter_pitches, double command_unit_m) {
  std::vector<BandEstimate> estimates;
  for (size_t at = 0; at < bands.size(); ++at) {
    if (auto estimate = estimate_of(bands[at], statistics[at], pitch_m, diameter_pitches))
      estimates.push_back(*estimate);
  }
  if (estimates.size() < kFewestBands) return std::nullopt;

  double weight = 0;
  Eigen::ArrayXd log_strengths = Eigen::ArrayXd::Zero(kCouplings), misfits = log_strengths;
  for (const BandEstimate& band : estimates) {
    weight += band.weight;
    log_strengths += band.weight * band.log_strengths;
  }
  log_strengths /= weight;
  for (const BandEstimate& band : estimates)
    misfits += band.weight * (band.log_strengths - log_strengths).square();
  if (!(misfits.minCoeff() <= kLargestMisfit * static_cast<double>(estimates.size()))) return std::nullopt;

  // Each coupling counts by its posterior probability, so that a basis which cannot tell them apart gives a
  // large error.
  const Eigen::ArrayXd couplings =
      Eigen::ArrayXd::LinSpaced(kCouplings, coupling_at(0), coupling_at(kCouplings - 1));
  Eigen::ArrayXd chances =
      (-0.5 * (misfits + ((couplings - kUsualCoupling) / kCouplingSpread).square())).exp();
  chances /= chances.sum();
  const double log_strength = (chances * log_strengths).sum();
  const double error = std::sqrt((chances * (log_strengths - log_strength).square()).sum() + 1 / weight);
  if (!(0.6 * error <= kLargestR0Error)) return std::nullopt;

  double wind = 0;
  for (const BandEstimate& band : estimates) wind += band.weight * (chances * band.pitches_per_frame).sum();
  const double radians = 2 * std::numbers::pi * command_unit_m / kSeeingWavelengthM;
  return Turbulence{.r0_m = pitch_m * std::pow(radians * radians * std::exp(log_strength), -0.6),
                    .wind_m_per_frame = pitch_m * wind / weight,
                    .coupling = (chances * couplings).sum()};
}

}  // namespace aortc::adapt
