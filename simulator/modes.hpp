// Low-order polynomial modes over the pupil, used for tip and tilt and for `vector` sensors.
#pragma once

#include "simulator/pupil.hpp"

namespace aortc::sim {

// Polynomials of rising degree, orthogonal over the aperture and each of 1 um rms: tip (along x), tilt, then
// x^2, xy, y^2 and so on. Piston is left out.
class Modes {
 public:
  // `count` may be up to most(pupil).
  Modes(const Pupil& pupil, size_t count);
  // The number of modes up to the highest degree that the grid still samples well.
  static size_t most(const Pupil& pupil);

  void add_shape(std::span<const float> coefficients_um, Wavefront& wavefront) const;
  std::vector<float> coefficients_um(const Wavefront& wavefront) const;

 private:
  float mean_product(const Wavefront& one, const Wavefront& other) const;

  std::vector<size_t> lit_;
  std::vector<Wavefront> shapes_;
};

}  // namespace aortc::sim
