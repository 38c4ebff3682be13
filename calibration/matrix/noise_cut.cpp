#include "calibration/matrix/noise_cut.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

namespace aortc::calibration {

double noise_of_a_value(const Array& matrix, double fraction) {
  // Columns that were not poked, and slopes that are never lit, are exactly 0 and have no noise.
  double squares = 0, measured = 0;
  for (const double value : matrix.values) {
    squares += value * value;
    if (value != 0) ++measured;
  }
  return std::sqrt(squares / measured) * fraction / std::hypot(1.0, fraction);
}

// This is the upper end of the Marchenko-Pastur law.
double noise_edge(const Array& matrix, double noise) {
  return noise * (std::sqrt(matrix.shape[0]) + std::sqrt(matrix.shape[1]));
}

Regularisation default_regularisation(double edge, size_t columns) {
  constexpr double kLowestCut = 0.02, kHighestCut = 0.1;
  constexpr double kDampingShare = 0.7;
  if (edge == 0) return {.cut = kPlainCut};
  // A slope sensor sees the smoothest shapes at only about 2 / sqrt(actuators) of the largest value, and they
  // hold most of the turbulence. The cut stays below them, and any noise above it is damped instead.
  const double highest = std::min(kHighestCut, 1 / std::sqrt(columns));
  const double cut = std::min(std::max(edge, kLowestCut), highest);
  return {.cut = cut, .tikhonov = kDampingShare * std::sqrt(std::max(edge * edge - cut * cut, 0.0))};
}

std::string noise_complaint(const Inversion& inversion, double edge) {
  constexpr double kHighestEdge = 0.5, kMostNoiseShare = 0.2, kLeastDampingShare = 0.25, kNearEdge = 0.9;
  if (edge > kHighestEdge) {
    return fmt::format(
        "found noise up to {:.2g} of the largest singular value, expected at most {}: measure the "
        "interaction "
        "matrix again, with more light",
        edge, kHighestEdge);
  }
  if (inversion.regularisation.tikhonov >= kLeastDampingShare * edge) return {};
  // Values just under the edge are mostly signal still.
  const auto kept = std::span(inversion.singular_values).first(inversion.modes);
  const auto noisy =
      std::ranges::count_if(kept, [&](float value) { return value < kNearEdge * edge * kept[0]; });
  const auto most = static_cast<int64_t>(kMostNoiseShare * static_cast<double>(kept.size()));
  if (noisy <= most) return {};
  return fmt::format(
      "found {} of the {} kept singular values within the noise, expected at most {}: leave out --cut, "
      "--modes "
      "and --tikhonov",
      noisy, kept.size(), most);
}

}  // namespace aortc::calibration
