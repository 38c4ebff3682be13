#pragma once

#include "config/array.hpp"

namespace aortc {

struct Inversion {
  Array control;     // (actuators, slopes)
  size_t modes = 0;  // how many singular values were kept
};

// The pseudo-inverse of an interaction matrix of shape (slopes, actuators), without the singular values
// up to `cut` times the largest. It works on the normal matrix, so a cut below 1e-6 counts as 1e-6.
Inversion invert_truncated(const Array& interaction, double cut);

}  // namespace aortc
