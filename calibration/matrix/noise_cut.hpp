// Chooses the default regularisation from the noise that `calibrate interaction` measured, and judges the
// result against that noise.
#pragma once

#include <string>

#include "calibration/matrix/inversion.hpp"

namespace aortc::calibration {

// The cut where the noise is not known, or where the number of a basis's modes was given.
inline constexpr double kPlainCut = 0.01;

// The rms error of one value of a matrix whose noise is this fraction of its signal.
double noise_of_a_value(const Array& matrix, double fraction);

// The largest singular value that a matrix of this shape has if it holds only noise of this rms.
double noise_edge(const Array& matrix, double noise);

// `edge` is the noise edge as a fraction of the largest singular value, or 0 if it is not known.
Regularisation default_regularisation(double edge, size_t columns);

// Says why the inverse would give a poor loop, and what to do. It is empty if there is no such reason.
std::string noise_complaint(const Inversion& inversion, double edge);

}  // namespace aortc::calibration
