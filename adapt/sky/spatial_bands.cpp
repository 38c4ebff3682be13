#include "adapt/sky/spatial_bands.hpp"

#include <Eigen/Cholesky>
#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <unsupported/Eigen/FFT>

namespace aortc::adapt {
namespace {

using std::numbers::pi;

constexpr int kBands = 8, kPatternsInBand = 24, kWavesInPattern = 16;
constexpr double kHighestCyclesPerPitch = 0.45;
constexpr double kLeastCorrectedShare = 0.85;

// Sums of plane waves of one frequency in random directions, as (actuators of all mirrors, patterns).
Eigen::MatrixXf random_patterns(const PupilGeometry& pupil, Eigen::Index actuators, double cycles_per_pitch,
                                std::mt19937& bits) {
  Eigen::VectorXf window = Eigen::VectorXf::Zero(actuators);
  Eigen::MatrixXf planes = Eigen::MatrixXf::Zero(actuators, 3);
  // Actuators near the edge do not behave as those of an endless mirror, so they must count for little.
  window.segment(pupil.mirror.first, pupil.mirror.actuators) = pupil.taper.cwiseAbs2();
  planes.block(pupil.mirror.first, 0, pupil.mirror.actuators, 2) = pupil.places;
  planes.col(2).setOnes();
  const auto random_angle = [&] { return 2 * pi * static_cast<double>(bits()) * 0x1p-32; };
  Eigen::MatrixXf patterns = Eigen::MatrixXf::Zero(actuators, kPatternsInBand);
  for (auto pattern : patterns.colwise()) {
    for (int wave = 0; wave < kWavesInPattern; ++wave) {
      const double direction = random_angle(), radians = 2 * pi * cycles_per_pitch;
      const Eigen::Vector3d phase(radians * std::cos(direction), radians * std::sin(direction),
                                  random_angle());
      pattern.array() += (planes * phase.cast<float>()).array().cos();
    }
  }
  const Eigen::MatrixXf windowed_planes = window.asDiagonal() * planes;
  const Eigen::MatrixXf overlaps = windowed_planes.transpose() * planes;
  patterns -= planes * overlaps.ldlt().solve(windowed_planes.transpose() * patterns);
  return (window.asDiagonal() * patterns).colwise().normalized();
}

// The patterns' mean squared Fourier transform, on a grid of this side.
Eigen::ArrayXXd mean_power(const PupilGeometry& pupil, const Eigen::MatrixXf& patterns, Eigen::Index side) {
  Eigen::FFT<float> fft;
  Eigen::ArrayXXd power = Eigen::ArrayXXd::Zero(side, side);
  for (const auto& pattern : patterns.colwise()) {
    Eigen::MatrixXcf image = Eigen::MatrixXcf::Zero(side, side), transform(side, side);
    image.topLeftCorner(pupil.cells.rows(), pupil.cells.cols()) = pupil.cells.unaryExpr([&](int actuator) {
      return std::complex(actuator == ActuatorLayout::kEmpty ? 0.0F : pattern[pupil.mirror.first + actuator]);
    });
    for (int axis = 0; axis < 2; ++axis) {
      for (Eigen::Index at = 0; at < side; ++at) fft.fwd(&transform(0, at), &image(0, at), side);
      image = transform.transpose();
    }
    power += image.array().abs2().cast<double>();
  }
  return power / static_cast<double>(patterns.cols());
}

}  // namespace

std::vector<SpatialBand> spatial_bands(const ControlSpace& space, const PupilGeometry& pupil,
                                       const LatticeModel& lattice) {
  // So many modes fill a disc of frequencies of this radius.
  const double reach = std::sqrt(pupil.corrected_modes / (pi * static_cast<double>(pupil.in_use.count())));
  const double highest = std::min(kHighestCyclesPerPitch, 0.9 * reach);
  const double lowest = std::max(1 / pupil.diameter, highest / 4);
  if (highest < 1.4 * lowest) return {};
  const double step = (highest - lowest) / (kBands - 1);
  const auto side = static_cast<Eigen::Index>(
      std::bit_ceil<size_t>(2 * std::max(pupil.cells.rows(), pupil.cells.cols()) + 16));

  std::mt19937 bits(1);
  std::vector<SpatialBand> bands;
  std::vector<Eigen::ArrayXXd> powers;
  for (int at = 0; at < kBands; ++at) {
    const double frequency = lowest + step * at;
    const Eigen::MatrixXf patterns = random_patterns(pupil, space.shapes().rows(), frequency, bits);
    const Eigen::MatrixXf modal = space.shapes().transpose() * patterns;
    const Eigen::MatrixXf corrected = space.duals() * space.seen_part(modal);
    if (!(corrected.cwiseProduct(patterns).sum() >= kLeastCorrectedShare * kPatternsInBand)) continue;
    powers.push_back(mean_power(pupil, corrected, side));
    // The window leaves about a third of the pupil's area, and spreads a wave over about 1 / diameter.
    const double ring_area = 2 * pi * frequency * std::min(step, 2 / pupil.diameter);
    bands.push_back({.patterns = space.mode_sizes().asDiagonal() * modal,
                     .variances = Eigen::ArrayXd(kCouplings),
                     .cycles_per_pitch = Eigen::ArrayXd(kCouplings),
                     .degrees_of_freedom = ring_area * pi / 12 * pupil.diameter * pupil.diameter});
  }
  const Eigen::ArrayXXd squares = squared_frequencies(side);
  for (int coupling = 0; coupling < kCouplings; ++coupling) {
    const Eigen::ArrayXXd spectrum = command_spectrum(side, lattice, coupling_at(coupling));
    for (size_t at = 0; at < bands.size(); ++at) {
      const double variance = (powers[at] * spectrum).mean();
      bands[at].variances[coupling] = variance;
      bands[at].cycles_per_pitch[coupling] = std::sqrt((powers[at] * spectrum * squares).mean() / variance);
    }
  }
  return bands;
}

}  // namespace aortc::adapt
