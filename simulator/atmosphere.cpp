#include "simulator/atmosphere.hpp"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>
#include <random>
#include <unsupported/Eigen/FFT>

namespace aortc::sim {
namespace {

using Complex = std::complex<float>;

constexpr double kSeeingWavelengthUm = 0.5;
constexpr double kRadiansPerArcsec = std::numbers::pi / 180 / 3600;
// Interpolation loses its mean share at this fraction of a node, so a screen without wind rests there.
constexpr double kMeanLossFraction = 0.2113;

// A periodic screen lacks the scales beyond its own width, so it is made several outer scales wide.
size_t screen_side(const Pupil& pupil, const Weather& weather) {
  const auto pupil_nodes = static_cast<double>(std::max(pupil.columns, pupil.rows));
  const double wanted = std::max(4 * weather.outer_scale_m / pupil.spacing_m, 4 * pupil_nodes);
  return std::bit_ceil(static_cast<size_t>(std::min<double>(wanted, Pupil::kMostColumns)));
}

// The mean share of its power that a wave keeps when it is interpolated linearly along one axis.
double kept_by_interpolation(double cycles_per_node) {
  return 1 - 2.0 / 3 * std::pow(std::sin(std::numbers::pi * cycles_per_node), 2);
}

// White noise shaped by the phase spectrum 0.0229 r0^(-5/3) (f^2 + 1 / L0^2)^(-11/6), in microns of path. It
// makes up for interpolation, and holds the aliases of what is finer than the grid. Without these the fitting
// error would be a third too low.
std::vector<Complex> random_spectrum(size_t side, double spacing_m, const Weather& weather, uint64_t seed) {
  const double step_per_m = 1 / (static_cast<double>(side) * spacing_m);
  const double scale = std::sqrt(0.0229 * std::pow(weather.r0_m(), -5.0 / 3)) * step_per_m *
                       kSeeingWavelengthUm / (2 * std::numbers::pi);
  const auto folded = [&](size_t at) { return std::min(at, side - at); };
  const auto frequency = [&](size_t at) { return static_cast<double>(at) * step_per_m; };
  const double outer_per_m2 = std::pow(weather.outer_scale_m, -2);
  const auto power = [&](double x, double y) { return std::pow(x * x + y * y + outer_per_m2, -11.0 / 6); };
  const double grid_per_m = 1 / spacing_m;
  // Those aliases that lie further than the nearest three are nearly white.
  const double far_aliases = 3.3 * power(grid_per_m, 0);
  // The spectrum is the same in all four quadrants.
  const size_t half = side / 2 + 1;
  std::vector<float> amplitudes(half * half);
  for (size_t at = 0; at < amplitudes.size(); ++at) {
    const double x = frequency(at % half), y = frequency(at / half);
    const double sampled = power(x, y) + power(grid_per_m - x, y) + power(x, grid_per_m - y) +
                           power(grid_per_m - x, grid_per_m - y) + far_aliases;
    const double kept = kept_by_interpolation(x * spacing_m) * kept_by_interpolation(y * spacing_m);
    amplitudes[at] = static_cast<float>(scale * std::sqrt(sampled / kept));
  }

  std::mt19937_64 bits(seed);
  std::normal_distribution<float> normal;
  std::vector<Complex> spectrum(side * side);
  for (size_t at = 1; at < spectrum.size(); ++at) {  // the first is piston
    spectrum[at] =
        amplitudes[folded(at / side) * half + folded(at % side)] * Complex{normal(bits), normal(bits)};
  }
  return spectrum;
}

std::vector<float> real_part_of_transform(std::vector<Complex> spectrum, size_t side) {
  Eigen::FFT<float> fft;
  std::vector<Complex> line(side);
  std::vector<Complex> transformed(side);
  for (size_t row = 0; row < side; ++row) {
    fft.fwd(transformed.data(), &spectrum[row * side], static_cast<Eigen::Index>(side));
    std::ranges::copy(transformed, &spectrum[row * side]);
  }
  std::vector<float> screen(side * side);
  for (size_t column = 0; column < side; ++column) {
    for (size_t row = 0; row < side; ++row) line[row] = spectrum[row * side + column];
    fft.fwd(transformed.data(), line.data(), static_cast<Eigen::Index>(side));
    for (size_t row = 0; row < side; ++row) screen[row * side + column] = transformed[row].real();
  }
  return screen;
}

}  // namespace

double Weather::r0_m() const {
  return 0.976 * kSeeingWavelengthUm * 1e-6 / (seeing_arcsec * kRadiansPerArcsec);
}

Atmosphere::Atmosphere(const Pupil& pupil, const Weather& weather, uint64_t seed)
    : columns_(pupil.columns),
      rows_(pupil.rows),
      nodes_per_s_(weather.wind_m_s / pupil.spacing_m),
      side_(screen_side(pupil, weather)),
      screen_um_(real_part_of_transform(random_spectrum(side_, pupil.spacing_m, weather, seed), side_)) {}

void Atmosphere::sample(double time_s, Wavefront& wavefront) const {
  // Where on the screen the pupil's first node lies, as a whole node and a fraction.
  const auto upwind = [&](double direction) {
    const auto side = static_cast<double>(side_);
    const double position = side + kMeanLossFraction - std::fmod(direction * nodes_per_s_ * time_s, side);
    return std::pair{static_cast<size_t>(position), static_cast<float>(position - std::floor(position))};
  };
  const auto [first_column, x_fraction] = upwind(kWindX);
  const auto [first_row, y_fraction] = upwind(kWindY);
  const size_t wrap = side_ - 1;

  wavefront.resize(columns_ * rows_);
  for (size_t row = 0; row < rows_; ++row) {
    const float* low = &screen_um_[((first_row + row) & wrap) * side_];
    const float* high = &screen_um_[((first_row + row + 1) & wrap) * side_];
    for (size_t column = 0; column < columns_; ++column) {
      const size_t left = (first_column + column) & wrap;
      const size_t right = (left + 1) & wrap;
      const float at_left = low[left] + y_fraction * (high[left] - low[left]);
      const float at_right = low[right] + y_fraction * (high[right] - low[right]);
      wavefront[row * columns_ + column] = at_left + x_fraction * (at_right - at_left);
    }
  }
}

}  // namespace aortc::sim
