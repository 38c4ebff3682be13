#include "bench/tune/expected_product.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>
#include <numeric>

#include "bench/reference.hpp"

namespace aortc::tune {
namespace {

// An extra tolerance, as a fraction of a row's norm: float16 keeps fewer than 11 bits of an element that is
// tiny beside the largest.
constexpr double kUnderflow = 1e-9;

}  // namespace

ExpectedProduct::ExpectedProduct(const Array& matrix, std::vector<double> factors, size_t half_columns)
    : factors_(std::move(factors)) {
  if (matrix.values.empty()) return;
  const double size = std::sqrt(std::inner_product(factors_.begin(), factors_.end(), factors_.begin(), 0.0));
  for (size_t row = 0; row < matrix.shape[0]; ++row) {
    const auto elements = matrix.values.subspan(row * factors_.size(), factors_.size());
    double sum = 0, scale = 0, squares = 0;
    for (size_t at = 0; at < elements.size(); ++at) {
      const double element = at < half_columns ? bench::shortened(elements[at]) : elements[at];
      sum += element * factors_[at];
      scale += std::abs(element * factors_[at]);
      squares += element * element;
    }
    values_.push_back(sum);
    row_norms_.push_back(std::sqrt(squares));
    tolerances_.push_back(bench::kTolerance * scale + kUnderflow * row_norms_.back() * size);
  }
}

std::optional<std::string> ExpectedProduct::fault_in(const char* what, std::span<const double> found_factors,
                                                     std::span<const float> found) const {
  double squares = 0;
  for (size_t at = 0; at < factors_.size(); ++at) squares += std::pow(found_factors[at] - factors_[at], 2);
  const double distance =
      std::sqrt(squares);  // by Cauchy-Schwarz it moves a row by at most its norm times this
  for (size_t row = 0; row < values_.size(); ++row) {
    const double tolerance = tolerances_[row] + row_norms_[row] * distance;
    if (auto fault = fault_in_value(what, row, found[row], values_[row], tolerance)) return fault;
  }
  return std::nullopt;
}

std::optional<std::string> fault_in_value(const char* what, size_t index, double found, double expected,
                                          double tolerance) {
  if (std::abs(found - expected) <= tolerance) return std::nullopt;
  return fmt::format("{} {} is {:.7g}, expected {:.7g} within {:.1e}", what, index, found, expected,
                     tolerance);
}

}  // namespace aortc::tune
