#include "tools/bench/reference.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace aortc::bench {
namespace {

std::vector<double> slopes_of(const Workload& workload, const std::vector<uint16_t>& pixels) {
  const Shape& shape = workload.shape;
  const double centre = (shape.box - 1) / 2.0;
  std::vector<double> across, down;
  for (size_t cell = 0; cell < workload.valid.values.size(); ++cell) {
    if (workload.valid.values[cell] == 0) continue;
    const size_t corner = (cell / shape.grid * shape.side() + cell % shape.grid) * shape.box;
    double flux = 0, moment_x = 0, moment_y = 0;
    for (uint32_t y = 0; y < shape.box; ++y) {
      for (uint32_t x = 0; x < shape.box; ++x) {
        const size_t at = corner + size_t{y} * shape.side() + x;
        const double weight = std::max(pixels[at] - double{workload.dark.values[at]} - kThreshold, 0.0);
        flux += weight;
        moment_x += weight * x;
        moment_y += weight * y;
      }
    }
    across.push_back(moment_x / flux - centre);
    down.push_back(moment_y / flux - centre);
  }
  across.insert(across.end(), down.begin(), down.end());
  return across;
}

}  // namespace

Reference::Reference(const Workload& workload, double gain, double leak)
    : retention_(1 - leak), steps_(workload.matrices.size()) {
  for (size_t input = 0; input < kInputs; ++input) {
    const auto slopes = slopes_of(workload, workload.inputs[input]);
    for (size_t matrix = 0; matrix < steps_.size(); ++matrix) {
      for (size_t actuator = 0; actuator < workload.shape.actuators; ++actuator) {
        const auto row = workload.matrices[matrix].values.subspan(actuator * slopes.size(), slopes.size());
        double product = 0, scale = 0;
        for (size_t at = 0; at < row.size(); ++at) {
          product += row[at] * slopes[at];
          scale += std::abs(row[at] * slopes[at]);
        }
        steps_[matrix][input].push_back({-gain * product, 1 / std::abs(gain * scale)});
      }
    }
  }
}

double Reference::error_of(std::span<const float> previous, std::span<const float> command, uint64_t frame,
                           uint64_t swaps) const noexcept {
  const auto& steps = steps_[swaps % steps_.size()][frame % kInputs];
  double largest = 0;
  for (size_t at = 0; at < steps.size(); ++at) {
    const double expected = retention_ * previous[at] + steps[at].change;
    const double error = std::abs(command[at] - expected) * steps[at].inverse_scale;
    if (std::isnan(error)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, error);
  }
  return largest;
}

}  // namespace aortc::bench
