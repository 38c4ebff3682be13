// Measures how much the stored precision changes the control matrix, for reports to the user.
#pragma once

#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// What the stored precision does to the matrix: the norm of the change to a sensor's part of a row, over the
// norm of that part. Parts that are all 0 are left out.
struct RoundingError {
  explicit RoundingError(const Parameters& parameters);

  double typical = 0;  // the root mean square
  double largest = 0;
};

}  // namespace aortc
