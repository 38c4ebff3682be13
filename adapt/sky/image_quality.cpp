#include "adapt/sky/image_quality.hpp"

#include "base/quantile.hpp"

#include <cmath>
#include <numbers>

namespace aortc::adapt {
namespace {

constexpr double kWeightsCoupling = 0.2;
// J modes leave this times J^(-5/6) (D / r0)^(5/3) square radians. Zernike modes would give 0.26, and a
// perfect low-pass filter 0.18.
constexpr double kFittingFactor = 0.23;
// A least-squares fit to the slopes of as many lenslets as modes adds this to that factor, by aliasing. Ten
// times the lenslets halve it.
constexpr double kAliasingFactor = 0.085;
// Spots that have lost optical gain g to the seeing err by this times (1 - g) of the fitting variance.
// The factor is HCIPy's.
constexpr double kDistortionFactor = 1.15;
constexpr double kProductsForSamples = 2e9;
constexpr double kFewestSamples = 48, kMostSamples = 256;
constexpr double kTiltFactor = 0.45;  // times (D / r0)^(5/3) square radians, at a usual outer scale
constexpr double kMostTiltOverFitting = 0.03;
// Older blocks fade by this factor, and much faster once a block has shown that the seeing has changed.
constexpr double kKeptEachBlock = 0.9, kKeptAfterChange = 0.1;
constexpr double kChangeOfVariance = 2;
constexpr double kMostUnevenness = 1.5;

// The share of the variance of tip and tilt that no mode can correct.
double uncorrected_tilt(const ControlSpace& space, const PupilGeometry& pupil) {
  const Eigen::MatrixXf tilts = pupil.places;
  const Eigen::MatrixXf modal =
      space.duals().middleRows(pupil.mirror.first, pupil.mirror.actuators).transpose() * tilts;
  const Eigen::MatrixXf corrected =
      space.shapes().middleRows(pupil.mirror.first, pupil.mirror.actuators) * space.seen_part(modal);
  return pupil.wavefront_variances(tilts - corrected, kWeightsCoupling).sum() /
         pupil.wavefront_variances(tilts, kWeightsCoupling).sum();
}

}  // namespace

ImageQuality::ImageQuality(const ControlSpace& space, PupilGeometry pupil, const TelescopeFacts& telescope)
    : space_(space),
      pupil_(std::move(pupil)),
      telescope_(telescope),
      pitch_m_(telescope.diameter_m / pupil_.diameter),
      bands_(spatial_bands(
          space, pupil_, {pitch_m_, 2 * std::sqrt(telescope.lenslets / std::numbers::pi) / pupil_.diameter})),
      statistics_(bands_.size()),
      mode_weights_(
          pupil_
              .wavefront_variances(space.shapes().middleRows(pupil_.mirror.first, pupil_.mirror.actuators),
                                   kWeightsCoupling)
              .cwiseProduct(space.mode_sizes().cast<double>().cwiseAbs2())),
      corrects_tilt_(kTiltFactor * uncorrected_tilt(space, pupil_) <
                     kMostTiltOverFitting * kFittingFactor * std::pow(pupil_.corrected_modes, -5.0 / 6)) {}

void ImageQuality::add(const BlockAnalysis& block, const Eigen::MatrixXf& commands) {
  // The loop drives a silent actuator ever harder, which would pass for very bad seeing.
  is_disturbed_ = pupil_.unevenness(commands) > kMostUnevenness;
  if (is_disturbed_) return;
  std::vector<BandStatistics> newest;
  std::vector<double> ratios;
  for (size_t at = 0; at < bands_.size(); ++at) {
    const double variance = newest.emplace_back(block, bands_[at].patterns).variance_within_blocks();
    const double before = statistics_[at].variance_within_blocks();
    if (before > 0) ratios.push_back(variance / before);
  }
  const double ratio = median(ratios);
  const bool is_steady = ratio < kChangeOfVariance && ratio > 1 / kChangeOfVariance;
  for (size_t at = 0; at < bands_.size(); ++at)
    statistics_[at].append(newest[at], is_steady ? kKeptEachBlock : kKeptAfterChange);
}

std::optional<Turbulence> ImageQuality::turbulence() const {
  if (is_disturbed_) return std::nullopt;
  return fit_turbulence(bands_, statistics_, pitch_m_, pupil_.diameter, telescope_.command_unit_m);
}

double ImageQuality::fitting_error_m(const Turbulence& turbulence) const {
  const double modes = pupil_.corrected_modes;
  const double aliasing =
      telescope_.lenslets > 0 ? kAliasingFactor * std::cbrt(std::min(modes / telescope_.lenslets, 1.0)) : 0;
  const double factor = (kFittingFactor + aliasing) * std::pow(modes, -5.0 / 6);
  return std::sqrt(factor * std::pow(telescope_.diameter_m / turbulence.r0_m, 5.0 / 3)) * kSeeingWavelengthM /
         (2 * std::numbers::pi);
}

ImageQuality::FrameSample ImageQuality::sample_of(const Eigen::MatrixXf& frames, double coupling) const {
  const Eigen::MatrixXf scaled = space_.mode_sizes().asDiagonal() * frames.transpose();
  FrameSample sample{space_.shapes().middleRows(pupil_.mirror.first, pupil_.mirror.actuators) * scaled};
  sample.variance = pupil_.wavefront_variances(sample.commands, coupling).mean();
  const double by_modes = frames.cast<double>().colwise().squaredNorm().dot(mode_weights_);
  if (by_modes > 0) sample.scale = sample.variance * static_cast<double>(frames.rows()) / by_modes;
  return sample;
}

ErrorBudget ImageQuality::error_budget(const LoopSeries& series, const ModalErrors& errors,
                                       const Turbulence& turbulence) const {
  const auto count = static_cast<size_t>(std::clamp(
      kProductsForSamples / static_cast<double>(space_.shapes().size()), kFewestSamples, kMostSamples));
  const auto frames = sample_frames(series.runs, count, 2);
  const FrameSample sensed = sample_of(series.closed(frames, Eigen::all), turbulence.coupling);
  // Second differences in time leave little but the noise.
  Eigen::MatrixXf differences(frames.size(), series.open.cols());
  for (Eigen::Index row = 0; const Eigen::Index at : frames)
    differences.row(row++) = series.open.row(at) - 2 * series.open.row(at - 1) + series.open.row(at - 2);
  const double noise_scale = sample_of(differences, turbulence.coupling).scale;

  const double unit_m2 = std::pow(telescope_.command_unit_m, 2);
  const double residual_m2 = unit_m2 * std::max(sensed.scale * mode_weights_.dot(errors.sensed) -
                                                    noise_scale * mode_weights_.dot(errors.sensor_noise),
                                                0.0);
  const double noise_m2 = unit_m2 * noise_scale * mode_weights_.dot(errors.propagated_noise);
  const double temporal_m2 = std::max(residual_m2 - noise_m2, 0.0);
  double fitting_m2 = std::pow(fitting_error_m(turbulence), 2);
  // The part of the spots' errors that is missing from the sensed residual has been put on the mirror.
  if (telescope_.lenslets > 0)
    fitting_m2 += std::max(kDistortionFactor * (1 - errors.optical_gain) * fitting_m2 - residual_m2, 0.0);
  const double total_m2 = fitting_m2 + temporal_m2 + noise_m2;

  // Marechal's formula serves only for the fitting error. It is too low for one that comes and goes, or that
  // lies at the pupil's rim.
  const double radians_per_m = 2 * std::numbers::pi / telescope_.wavelength_m;
  const double metres_per_unit =
      sensed.variance > 0 ? std::sqrt((temporal_m2 + noise_m2) / sensed.variance) : 0;
  const double of_residual =
      pupil_
          .strehl_ratios(static_cast<float>(radians_per_m * metres_per_unit) * sensed.commands,
                         turbulence.coupling)
          .mean();
  return {.fitting_m = std::sqrt(fitting_m2),
          .temporal_m = std::sqrt(temporal_m2),
          .noise_m = std::sqrt(noise_m2),
          .total_m = std::sqrt(total_m2),
          .strehl = of_residual * std::exp(-radians_per_m * radians_per_m * fitting_m2)};
}

}  // namespace aortc::adapt
