// The matrix work that compiles a control law. Every array here has two axes.
#pragma once

#include "base/array.hpp"

namespace aortc {

// Poles up to this far outside the unit circle count as on it, since coefficients are rounded to float32.
inline constexpr double kPoleTolerance = 1e-5;

struct StateSpace {
  Array a, b, c, d;  // d may be without values
};

// [matrix, -matrix @ interaction]
Array with_pseudo_open_loop(const Array& matrix, const Array& interaction);
// [[d @ matrix, c], [b @ matrix, a]]
Array with_states(const Array& matrix, const StateSpace& law);

// Combinations of modes that barely move the mirror are left out.
Array least_squares_inverse(const Array& basis);

// The largest size of an eigenvalue of `a`, or any bound on it that is under 1.
double spectral_bound(const StateSpace& law);
// A finite gain L that makes `a - L @ c` settle quickly.
Array tracking_gain(const StateSpace& law);

}  // namespace aortc
