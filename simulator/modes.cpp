#include "simulator/modes.hpp"

#include <cmath>

namespace aortc::sim {
namespace {

// Chebyshev polynomials in place of powers, which float32 could not tell apart.
Wavefront polynomial(const Pupil& pupil, size_t x_degree, size_t y_degree) {
  const auto along = [](size_t degree, size_t at, size_t nodes) {
    const double position = 2 * static_cast<double>(at) / static_cast<double>(nodes - 1) - 1;
    return std::cos(static_cast<double>(degree) * std::acos(position));
  };
  Wavefront shape(pupil.nodes());
  for (size_t node = 0; node < shape.size(); ++node) {
    shape[node] = static_cast<float>(along(x_degree, node % pupil.columns, pupil.columns) *
                                     along(y_degree, node / pupil.columns, pupil.rows));
  }
  return shape;
}

}  // namespace

size_t Modes::most(const Pupil& pupil) {
  constexpr size_t kHighestDegree = 12;
  const size_t degree = std::min(kHighestDegree, std::min(pupil.columns, pupil.rows) / 3);
  return (degree + 1) * (degree + 2) / 2 - 1;
}

Modes::Modes(const Pupil& pupil, size_t count) : lit_(pupil.lit) {
  for (size_t degree = 0; shapes_.size() <= count; ++degree) {
    for (size_t y_degree = 0; y_degree <= degree && shapes_.size() <= count; ++y_degree) {
      Wavefront shape = polynomial(pupil, degree - y_degree, y_degree);
      for (const Wavefront& earlier : shapes_) {
        const float overlap = mean_product(shape, earlier);
        for (size_t node = 0; node < shape.size(); ++node) shape[node] -= overlap * earlier[node];
      }
      const float rms = std::sqrt(mean_product(shape, shape));
      for (float& path_um : shape) path_um /= rms;
      shapes_.push_back(std::move(shape));
    }
  }
  shapes_.erase(shapes_.begin());  // piston
}

float Modes::mean_product(const Wavefront& one, const Wavefront& other) const {
  double sum = 0;
  for (const size_t node : lit_) sum += double{one[node]} * other[node];
  return static_cast<float>(sum / static_cast<double>(lit_.size()));
}

void Modes::add_shape(std::span<const float> coefficients_um, Wavefront& wavefront) const {
  for (size_t mode = 0; mode < shapes_.size(); ++mode) {
    for (size_t node = 0; node < wavefront.size(); ++node) {
      wavefront[node] += coefficients_um[mode] * shapes_[mode][node];
    }
  }
}

std::vector<float> Modes::coefficients_um(const Wavefront& wavefront) const {
  std::vector<float> coefficients;
  coefficients.reserve(shapes_.size());
  for (const Wavefront& shape : shapes_) coefficients.push_back(mean_product(shape, wavefront));
  return coefficients;
}

}  // namespace aortc::sim
