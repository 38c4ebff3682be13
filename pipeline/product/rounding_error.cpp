#include "pipeline/product/rounding_error.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/product/packed_matrix.hpp"

namespace aortc {

RoundingError::RoundingError(const Parameters& parameters) {
  const ControlParameters& control = parameters.control;
  double sum_of_squares = 0;
  size_t parts = 0;
  for (const SensorParameters& sensor : parameters.sensors) {
    std::vector<uint32_t> columns(sensor.slopes());
    std::iota(columns.begin(), columns.end(), sensor.layout.first_x);
    const PackedMatrix packed(control.matrix, columns, control.precision);
    for (size_t row = 0; row < control.rows(); ++row) {
      double size = 0, change = 0;
      for (size_t at = 0; at < columns.size(); ++at) {
        const double value = control.matrix.values[row * control.columns() + columns[at]];
        size += value * value;
        change += std::pow(packed.element(row, at) - value, 2);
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
