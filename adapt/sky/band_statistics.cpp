#include "adapt/sky/band_statistics.hpp"

#include <cmath>
#include <numbers>

namespace aortc::adapt {
namespace {

constexpr double kDecorrelationToTime = 0.2;  // is far above the noise, and still near a parabola

Eigen::Index lag_at(int index) { return std::lround(std::pow(1.5, index + 1)) - 1; }

}  // namespace

BandStatistics::BandStatistics(const BlockAnalysis& block, const Eigen::MatrixXf& patterns) {
  const Eigen::MatrixXf values = block.series.open * patterns;
  const auto frames = static_cast<double>(values.rows()), count = static_cast<double>(values.cols());
  const Eigen::VectorXf spectrum = power_spectra(values, block.segments).rowwise().mean();
  const double noise = white_noise_of(spectrum);
  std::vector<double> vibrations;
  double removed = noise;
  for (const VibrationLine& line : block.lines)
    removed += vibrations.emplace_back(variance_of_peak(spectrum, line.bin));

  frames_ = squared_weights_ = frames;
  sums_ = values.cast<double>().colwise().sum().transpose();
  squares_ = values.cast<double>().squaredNorm() / count;
  removed_ = frames * removed;
  within_blocks_ = frames * variance();
  for (int index = 0; index < kLags; ++index) {
    const Eigen::Index lag = lag_at(index);
    double unwanted = 2 * noise;
    for (size_t at = 0; at < vibrations.size(); ++at) {
      const double angle = 2 * std::numbers::pi * block.lines[at].cycles_per_frame * static_cast<double>(lag);
      unwanted += 2 * vibrations[at] * (1 - std::cos(angle));
    }
    for (const Run& later : without_leads(block.series.runs, lag)) {
      const auto steps =
          values.middleRows(later.first, later.frames) - values.middleRows(later.first - lag, later.frames);
      pairs_[index] += static_cast<double>(later.frames);
      squared_steps_[index] += steps.squaredNorm() / count - static_cast<double>(later.frames) * unwanted;
    }
  }
}

void BandStatistics::append(const BandStatistics& later, double kept) {
  if (sums_.size() == 0) sums_.setZero(later.sums_.size());
  frames_ = kept * frames_ + later.frames_;
  squared_weights_ = kept * kept * squared_weights_ + later.squared_weights_;
  sums_ = kept * sums_ + later.sums_;
  squares_ = kept * squares_ + later.squares_;
  removed_ = kept * removed_ + later.removed_;
  within_blocks_ = kept * within_blocks_ + later.within_blocks_;
  pairs_ = kept * pairs_ + later.pairs_;
  squared_steps_ = kept * squared_steps_ + later.squared_steps_;
}

double BandStatistics::variance() const {
  return (squares_ - removed_) / frames_ - (sums_ / frames_).square().mean();
}

double BandStatistics::cycles_per_frame() const {
  const double strength = variance();
  double cycles = 0;
  for (int index = 0; strength > 0 && index < kLags && pairs_[index] > frames_ / 4; ++index) {
    const double decorrelation = std::clamp(squared_steps_[index] / pairs_[index] / (2 * strength), 0.0, 1.0);
    // This inverts 1 - J0(x) = x^2 / 4 - x^4 / 64.
    const double angle = std::sqrt(8 * (1 - std::sqrt(1 - decorrelation)));
    cycles = angle / (2 * std::numbers::pi * static_cast<double>(lag_at(index)));
    if (decorrelation >= kDecorrelationToTime) break;
  }
  return cycles;
}

}  // namespace aortc::adapt
