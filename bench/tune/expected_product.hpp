// A reference MVM in float64, with none of the pipeline's code, against which an engine's results are
// checked.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/array.hpp"

namespace aortc::tune {

class ExpectedProduct {
 public:
  // The first `half_columns` are rounded as float16 rounds them.
  ExpectedProduct(const Array& matrix, std::vector<double> factors, size_t half_columns);

  const std::vector<double>& values() const { return values_; }
  // Describes the first value of `found` that is out of tolerance. It was computed from `found_factors`,
  // which may differ from ours by rounding; the tolerance allows for that without another pass over the
  // matrix.
  std::optional<std::string> fault_in(const char* what, std::span<const double> found_factors,
                                      std::span<const float> found) const;

 private:
  std::vector<double> factors_, values_, tolerances_, row_norms_;
};

// Describes the error, or returns nothing if `found` is within the tolerance. NaN is always an error.
std::optional<std::string> fault_in_value(const char* what, size_t index, double found, double expected,
                                          double tolerance);

}  // namespace aortc::tune
