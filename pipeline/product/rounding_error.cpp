#include "pipeline/product/rounding_error.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/product/matrix_scales.hpp"

namespace aortc {

RoundingError::RoundingError(const Parameters& parameters) {
  const ControlParameters& control = parameters.control;
  if (control.precision == Precision::float32) return;
  double sum_of_squares = 0;
  size_t parts = 0;
  for (const SensorParameters& sensor : parameters.sensors) {
    std::vector<uint32_t> columns(sensor.slopes());
    std::iota(columns.begin(), columns.end(), sensor.layout.first_x);
    const MatrixScales scales(control.matrix, columns, control.precision);
    for (size_t row = 0; row < control.rows(); ++row) {
      double size = 0, change = 0;
      for (size_t at = 0; at < columns.size(); ++at) {
        const float value = control.matrix.values[row * control.columns() + columns[at]];
        const auto half = Eigen::numext::bit_cast<Eigen::half>(scales.half_bits(value, row, at));
        const double rounded =
            double{static_cast<float>(half)} * scales.row_scales[row] * scales.column_scales[at];
        size += double{value} * value;
        change += std::pow(rounded - value, 2);
      }
      if (size == 0) continue;
      largest = std::max(largest, std::sqrt(change / size));
      sum_of_squares += change / size;
      ++parts;
    }
  }
  if (parts > 0) typical = std::sqrt(sum_of_squares / static_cast<double>(parts));
}

}  // namespace aortc
