#include "adapt/sky/pupil_geometry.hpp"

#include <cmath>
#include <numbers>

#include "adapt/sky/series.hpp"
#include "base/quantile.hpp"

namespace aortc::adapt {
namespace {

constexpr double kLeastUse = 0.1;     // of the median actuator's leverage
constexpr double kRimPitches = 0.75;  // how far the area of the actuators in use reaches beyond the pupil
constexpr int kFewestInUse = 16;
constexpr int kSamplesPerPitch = 2;

// The first place that is true, and the distance from it to the last.
std::pair<Eigen::Index, Eigen::Index> extent_of(const Eigen::Array<bool, Eigen::Dynamic, 1>& line) {
  Eigen::Index first = 0, last = line.size() - 1;
  while (first < last && !line[first]) ++first;
  while (first < last && !line[last]) --last;
  return {first, last - first};
}

double sample_position(Eigen::Index sample) {
  return (static_cast<double>(sample) + 0.5) / kSamplesPerPitch - 0.5;
}

// (samples, actuators) along one axis. A Gaussian is the product of such factors for x and for y.
Eigen::MatrixXf influence_profiles(Eigen::Index actuators, double coupling) {
  return Eigen::MatrixXf::NullaryExpr(
      kSamplesPerPitch * actuators, actuators, [&](Eigen::Index sample, Eigen::Index actuator) {
        const double distance = sample_position(sample) - static_cast<double>(actuator);
        return std::abs(distance) > 4 ? 0.0F : static_cast<float>(std::pow(coupling, distance * distance));
      });
}

}  // namespace

PupilGeometry::PupilGeometry(const ControlSpace& space, const MirrorRows& rows, const ActuatorLayout& layout,
                             double disc_over_width)
    : mirror(rows) {
  const auto filled = (layout.cells.array() != ActuatorLayout::kEmpty).eval();
  const auto [top, height] = extent_of(filled.rowwise().any());
  const auto [left, width] = extent_of(filled.colwise().any().transpose());
  cells = layout.cells.block(top, left, height + 1, width + 1);

  const auto leverages = space.seen_leverages().segment(mirror.first, mirror.actuators);
  corrected_modes = leverages.sum();
  const double least = kLeastUse * std::max<double>(median(leverages), leverages.mean());
  in_use = cells.array().unaryExpr(
      [&](int actuator) { return actuator != ActuatorLayout::kEmpty && leverages[actuator] > least; });
  centre.setZero();
  if (in_use.count() < kFewestInUse) return;

  // Dead actuators and a central obstruction do not make the pupil smaller.
  double area = 0;
  for (Eigen::Index row = 0; row < cells.rows(); ++row) {
    if (!in_use.row(row).any()) continue;
    const auto [first, span] = extent_of(in_use.row(row).transpose());
    const auto count = static_cast<double>(span + 1);
    area += count;
    centre += count * Eigen::Vector2d(row, static_cast<double>(2 * first + span) / 2);
  }
  centre /= area;
  const Eigen::Index widest = std::max(extent_of(in_use.rowwise().any()).second,
                                       extent_of(in_use.colwise().any().transpose()).second);
  diameter = std::min(2 * (std::sqrt(area / std::numbers::pi) - kRimPitches),
                      disc_over_width * static_cast<double>(widest));

  places.setZero(mirror.actuators, 2);
  taper.setZero(mirror.actuators);
  for (Eigen::Index row = 0; row < cells.rows(); ++row) {
    for (Eigen::Index column = 0; column < cells.cols(); ++column) {
      if (!in_use(row, column)) continue;
      const Eigen::Vector2d place = Eigen::Vector2d(row, column) - centre;
      places.row(cells(row, column)) = place.cast<float>();
      taper[cells(row, column)] = std::max(1 - place.squaredNorm() / std::pow(diameter / 2 + 0.5, 2), 0.0);
    }
  }
}

Eigen::VectorXd PupilGeometry::measure_wavefronts(const Eigen::Ref<const ControlSpace::Matrix>& commands,
                                                  double coupling, const Measure& measure) const {
  const Eigen::MatrixXf down = influence_profiles(cells.rows(), coupling);
  const Eigen::MatrixXf across = influence_profiles(cells.cols(), coupling);
  const Eigen::ArrayXXf weights =
      Eigen::ArrayXXf::NullaryExpr(down.rows(), across.rows(), [&](Eigen::Index row, Eigen::Index column) {
        const Eigen::Vector2d place(sample_position(row), sample_position(column));
        return 2 * (place - centre).norm() <= diameter &&
                       in_use(row / kSamplesPerPitch, column / kSamplesPerPitch)
                   ? 1.0F
                   : 0.0F;
      });
  std::vector<Eigen::Index> inside;
  for (Eigen::Index at = 0; at < weights.size(); ++at) {
    if (weights(at) > 0) inside.push_back(at);
  }
  Eigen::VectorXd results(commands.cols());
  for (Eigen::Index at = 0; at < commands.cols(); ++at) {
    const Eigen::MatrixXf image = cells.unaryExpr(
        [&](int actuator) { return actuator == ActuatorLayout::kEmpty ? 0.0F : commands(actuator, at); });
    const Eigen::MatrixXf half = down * image;
    const Eigen::MatrixXf wavefront = half * across.transpose();
    const Eigen::ArrayXf lit = wavefront.reshaped()(inside);
    results[at] = measure(lit - lit.mean());
  }
  return results;
}

Eigen::VectorXd PupilGeometry::wavefront_variances(const Eigen::Ref<const ControlSpace::Matrix>& commands,
                                                   double coupling) const {
  return measure_wavefronts(commands, coupling,
                            [](const Eigen::ArrayXf& path) { return path.square().mean(); });
}

Eigen::VectorXd PupilGeometry::strehl_ratios(const Eigen::Ref<const ControlSpace::Matrix>& commands_rad,
                                             double coupling) const {
  return measure_wavefronts(commands_rad, coupling, [](const Eigen::ArrayXf& phase) {
    return std::pow(phase.cos().mean(), 2) + std::pow(phase.sin().mean(), 2);
  });
}

double PupilGeometry::unevenness(const Eigen::MatrixXf& commands) const {
  std::vector<double> variances;
  double weighted_sum = 0, weights = 0;
  for (Eigen::Index row = 1; row + 1 < cells.rows(); ++row) {
    for (Eigen::Index column = 1; column + 1 < cells.cols(); ++column) {
      if (!in_use.block(row - 1, column - 1, 3, 3).all()) continue;
      const Eigen::ArrayXf curvature =
          commands.row(cells(row - 1, column)) + commands.row(cells(row + 1, column)) +
          commands.row(cells(row, column - 1)) + commands.row(cells(row, column + 1)) -
          4 * commands.row(cells(row, column));
      // This is the weight that the actuator has in the variance of a spatial band.
      const double weight = std::pow(taper[cells(row, column)], 4);
      weighted_sum += weight * variances.emplace_back((curvature - curvature.mean()).square().mean());
      weights += weight;
    }
  }
  return weights > 0 ? weighted_sum / weights / median(variances) : 1;
}

}  // namespace aortc::adapt
