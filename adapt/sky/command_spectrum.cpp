#include "adapt/sky/command_spectrum.hpp"

#include <cmath>
#include <numbers>

namespace aortc::adapt {
namespace {

constexpr double kOuterScaleM = 25;
constexpr double kFriedPitchTolerance = 0.08;
constexpr double kMostWaffleGain = 2;  // a control matrix drops what Fried's geometry hardly sees

double grid_frequency(Eigen::Index at, Eigen::Index side) {
  return static_cast<double>(std::min(at, side - at)) / static_cast<double>(side);
}

class CommandModel {
 public:
  CommandModel(const LatticeModel& lattice, double coupling)
      : lattice_(lattice), influence_area_(-std::numbers::pi / std::log(coupling)) {}

  double spectrum(double x, double y) const {
    // A least-squares fit of the mirror, whose lattice cannot tell a frequency f from f - 1.
    const auto of_mirror = [&](double u, double v) { return transfer(u, v); };
    const double fitted = sensed(x, y, 1, of_mirror) / std::pow(response(x, y, of_mirror), 2);
    if (lattice_.lenslets_per_pitch == 0) return fitted;

    // A lenslet averages each slope at right angles to it, and the matrix takes an alias for the real thing.
    const auto of_slopes = [&](double u, double v) {
      return (x * x * (v == y ? 1 : y / v) + y * y * (u == x ? 1 : x / u)) / (x * x + y * y);
    };
    // With a lenslet between each four actuators, the mirror's own aliases are sensed in step with it.
    if (std::abs(lattice_.lenslets_per_pitch - 1) < kFriedPitchTolerance) {
      const double followed = sensed(x, y, 1, of_slopes) / std::pow(response(x, y, of_slopes), 2);
      return std::fmin(followed, kMostWaffleGain * fitted);
    }
    return fitted * sensed(x, y, std::max(lattice_.lenslets_per_pitch, 1.0), of_slopes) / turbulence(x, y);
  }

 private:
  double transfer(double x, double y) const {
    return influence_area_ * std::exp(-std::numbers::pi * influence_area_ * (x * x + y * y));
  }
  double turbulence(double x, double y) const {
    return 0.0229 * std::pow(x * x + y * y + std::pow(lattice_.pitch_m / kOuterScaleM, 2), -11.0 / 6);
  }

  // The sum over a frequency and its nearest aliases.
  static double with_aliases(double x, double y, double sampling, const auto& term) {
    return term(x, y) + term(x - sampling, y) + term(x, y - sampling) + term(x - sampling, y - sampling);
  }
  double sensed(double x, double y, double sampling, const auto& weight) const {
    return with_aliases(x, y, sampling,
                        [&](double u, double v) { return std::pow(weight(u, v), 2) * turbulence(u, v); });
  }
  double response(double x, double y, const auto& weight) const {
    return with_aliases(x, y, 1, [&](double u, double v) { return weight(u, v) * transfer(u, v); });
  }

  LatticeModel lattice_;
  double influence_area_;  // the integral of an influence function
};

}  // namespace

Eigen::ArrayXXd squared_frequencies(Eigen::Index side) {
  return Eigen::ArrayXXd::NullaryExpr(side, side, [&](Eigen::Index row, Eigen::Index column) {
    return std::pow(grid_frequency(row, side), 2) + std::pow(grid_frequency(column, side), 2);
  });
}

Eigen::ArrayXXd command_spectrum(Eigen::Index side, const LatticeModel& lattice, double coupling) {
  const CommandModel model(lattice, coupling);
  const Eigen::ArrayXXd quadrant =
      Eigen::ArrayXXd::NullaryExpr(side / 2 + 1, side / 2 + 1, [&](Eigen::Index row, Eigen::Index column) {
        return row + column == 0 ? 0
                                 : model.spectrum(grid_frequency(row, side), grid_frequency(column, side));
      });
  return Eigen::ArrayXXd::NullaryExpr(side, side, [&](Eigen::Index row, Eigen::Index column) {
    return quadrant(std::min(row, side - row), std::min(column, side - column));
  });
}

}  // namespace aortc::adapt
