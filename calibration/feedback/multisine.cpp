#include "calibration/feedback/multisine.hpp"

#include <Eigen/Cholesky>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>
#include <stdexcept>

namespace aortc::calibration::feedback {
namespace {

Complex phasor(size_t harmonic, size_t row, size_t period) {
  const double turns = static_cast<double>(harmonic * row % period) / static_cast<double>(period);
  return std::polar(1.0, 2 * std::numbers::pi * turns);
}

// The harmonics are spaced logarithmically, up to the last one below half the frame rate.
std::vector<size_t> odd_harmonics(size_t period) {
  constexpr int kMostTones = 48;
  const size_t highest = period / 2 - 1;
  std::vector<size_t> harmonics;
  for (int tone = 0; tone < kMostTones; ++tone) {
    const size_t harmonic = static_cast<size_t>(std::pow(highest, tone / (kMostTones - 1.0))) | 1U;
    if (harmonics.empty() || harmonic > harmonics.back()) harmonics.push_back(harmonic);
  }
  return harmonics;
}

double tone_strength(const std::optional<Law>& law, double frequency) {
  constexpr double kStrongest = 8;
  return law ? std::fmin(std::max(std::abs(law->response(frequency)), 1.0), kStrongest) : 1;
}

}  // namespace

Multisine::Multisine(size_t period_frames, const std::optional<Law>& law)
    : harmonics(odd_harmonics(period_frames)) {
  // Of several random sets of phases, the one with the lowest peak allows the most power in each tone.
  constexpr int kDraws = 32;
  std::mt19937 random;
  std::uniform_real_distribution<double> phase(0, 2 * std::numbers::pi);
  double lowest_peak = INFINITY;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<Complex> tones;
    std::vector<double> sum(period_frames);
    for (const size_t harmonic : harmonics) {
      const double frequency = static_cast<double>(harmonic) / static_cast<double>(period_frames);
      tones.push_back(std::polar(tone_strength(law, frequency), phase(random)));
      for (size_t row = 0; row < period_frames; ++row)
        sum[row] += (tones.back() * phasor(harmonic, row, period_frames)).real();
    }
    const double peak = std::max(std::ranges::max(sum), -std::ranges::min(sum));
    if (peak >= lowest_peak) continue;
    lowest_peak = peak;
    amplitudes = std::move(tones);
    values = std::move(sum);
  }
  for (Complex& amplitude : amplitudes) amplitude /= lowest_peak;
  for (double& value : values) value /= lowest_peak;
}

double Multisine::largest_step() const {
  double largest = 0;
  for (size_t row = 0; row < values.size(); ++row)
    largest = std::max(largest, std::abs(values[(row + 1) % values.size()] - values[row]));
  return largest;
}

bool ToneFit::add(uint64_t frame, double value) {
  const bool follows = next_frame_ == frame;
  if (follows) {
    sums_[frame % sums_.size()] += value - last_value_;
    ++counts_[frame % sums_.size()];
  }
  next_frame_ = frame + 1;
  last_value_ = value;
  return follows;
}

std::vector<Rejection> ToneFit::ratios() const {
  const size_t period = multisine_.values.size();
  if (static_cast<size_t>(std::ranges::count(counts_, 0.0)) > counts_.size() / 2)
    throw std::runtime_error("over half of the probe's period was never seen: try more --frames");
  const auto& harmonics = multisine_.harmonics;
  const auto rows = static_cast<Eigen::Index>(sums_.size());
  const auto tones = static_cast<Eigen::Index>(harmonics.size());

  // The design matrix: for each tone, the frame-to-frame differences that ratios of 1 and of i would give.
  Eigen::MatrixXd steps(rows, 2 * tones);
  std::vector<Complex> step_amplitudes;
  for (Eigen::Index tone = 0; tone < tones; ++tone) {
    step_amplitudes.push_back(multisine_.amplitudes[tone] *
                              (1.0 - std::conj(phasor(harmonics[tone], 1, period))));
    for (Eigen::Index row = 0; row < rows; ++row) {
      const Complex step = step_amplitudes.back() * phasor(harmonics[tone], row, period);
      steps(row, 2 * tone) = step.real();
      steps(row, 2 * tone + 1) = -step.imag();
    }
  }
  const Eigen::Map<const Eigen::VectorXd> sums(sums_.data(), rows), counts(counts_.data(), rows);
  const Eigen::MatrixXd weighted = counts.asDiagonal() * steps;
  const Eigen::MatrixXd normal = steps.transpose() * weighted;
  const Eigen::VectorXd parts = normal.ldlt().solve(Eigen::VectorXd(steps.transpose() * sums));
  const Eigen::VectorXd leftovers = sums - weighted * parts;

  std::vector<Rejection> curve;
  curve.reserve(harmonics.size());
  for (Eigen::Index tone = 0; tone < tones; ++tone) {
    curve.push_back(
        {static_cast<double>(harmonics[tone]) / static_cast<double>(period),
         {parts[2 * tone], parts[2 * tone + 1]},
         noise_near(harmonics[tone], {leftovers.data(), sums_.size()}) / std::abs(step_amplitudes[tone])});
  }
  return curve;
}

// Estimates a tone's noise as the rms amplitude in the bins between the harmonics on either side of it.
double ToneFit::noise_near(size_t harmonic, std::span<const double> leftovers) const {
  const size_t centre = harmonic * kFoldedPeriods;
  double power = 0, neighbours = 0;
  for (size_t beside = centre - kFoldedPeriods + 1; beside < centre + kFoldedPeriods; ++beside) {
    if (beside == centre) continue;
    Complex sum;
    for (size_t row = 0; row < leftovers.size(); ++row)
      sum += leftovers[row] * phasor(beside, row, leftovers.size());
    power += std::norm(sum);
    ++neighbours;
  }
  return 2 * std::sqrt(power / neighbours) / std::reduce(counts_.begin(), counts_.end());
}

}  // namespace aortc::calibration::feedback
