// The regularised pseudo-inverse of an interaction matrix, by truncation or Tikhonov damping.
#pragma once

#include <functional>
#include <vector>

#include "base/array.hpp"

namespace aortc {

// Singular values below this fraction of the largest are lost in float32's rounding, and are never kept.
inline constexpr double kLeastCut = 1e-6;

// `cut` and `tikhonov` are fractions of the largest singular value.
struct Regularisation {
  double cut = 0;         // those up to this are dropped
  size_t most_modes = 0;  // so are all but this many, unless it is 0
  double tikhonov = 0;    // each s that is kept is inverted as s / (s^2 + tikhonov^2)
};

struct Inversion {
  Array control;                       // (actuators, slopes)
  size_t modes = 0;                    // how many singular values were kept
  std::vector<float> singular_values;  // all of them, the largest first
  Regularisation regularisation;       // that was used
};

inline constexpr size_t kInversionStages = 3;

// The pseudo-inverse of an interaction matrix of shape (slopes, actuators). `choose` is given the largest
// singular value.
Inversion invert(
    const Array& interaction, const std::function<Regularisation(double)>& choose,
    const std::function<void()>& after_each_stage = [] {});

// A control matrix as two factors, whose product it is.
struct ModalFactors {
  Array basis;    // (actuators, modes): orthogonal commands of rms 1, those that the sensor sees least first
  Array control;  // (modes, slopes)
};

// There is a mode for each singular value that was kept. It needs no map of the actuators.
ModalFactors singular_modes(const Inversion& inversion);

inline Inversion invert_truncated(const Array& interaction, double cut) {
  return invert(interaction, [cut](double) { return Regularisation{.cut = cut}; });
}

}  // namespace aortc
