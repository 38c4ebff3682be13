#include "bench/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace aortc::bench {
namespace {

std::vector<double> centroids_of(const Workload& workload, std::span<const uint16_t> pixels) {
  const Shape& shape = workload.shape;
  const double centre = (shape.box() - 1) / 2.0;
  std::vector<double> across, down;
  for (size_t cell = 0; cell < workload.valid.values.size(); ++cell) {
    if (workload.valid.values[cell] == 0) continue;
    const size_t corner = (cell / shape.grid * shape.side + cell % shape.grid) * shape.box();
    double flux = 0, moment_x = 0, moment_y = 0;
    for (uint32_t y = 0; y < shape.box(); ++y) {
      for (uint32_t x = 0; x < shape.box(); ++x) {
        const size_t at = corner + size_t{y} * shape.side + x;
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

std::vector<double> pyramid_slopes_of(const Workload& workload, std::span<const uint16_t> pixels) {
  const Shape& shape = workload.shape;
  std::vector<double> across, down;
  double light = 0;
  for (size_t cell = 0; cell < workload.valid.values.size(); ++cell) {
    if (workload.valid.values[cell] == 0) continue;
    const auto in_pupil = [&](size_t x_half, size_t y_half) {
      const size_t at = (shape.pupil_origin(y_half) + cell / shape.grid) * shape.side +
                        shape.pupil_origin(x_half) + cell % shape.grid;
      return pixels[at] - double{workload.dark.values[at]};
    };
    const double a = in_pupil(0, 0), b = in_pupil(1, 0), c = in_pupil(0, 1), d = in_pupil(1, 1);
    across.push_back((b + d) - (a + c));
    down.push_back((c + d) - (a + b));
    light += a + b + c + d;
  }
  across.insert(across.end(), down.begin(), down.end());
  for (double& slope : across) slope /= light / static_cast<double>(shape.points);
  return across;
}

// Each slope for all inputs side by side, so that a matrix is read only once.
using ByInput = std::array<double, kInputs>;

std::vector<ByInput> joined_slopes(const Workload& workload) {
  std::vector<ByInput> joined(workload.shape.slopes());
  for (size_t input = 0; input < kInputs; ++input) {
    const auto slopes = slopes_of(workload, input);
    for (size_t at = 0; at < slopes.size(); ++at) joined[at][input] = slopes[at];
  }
  return joined;
}

}  // namespace

float shortened(float value) {
  constexpr uint32_t kDropped = 13;
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>((bits + (1U << (kDropped - 1)) - 1 + (bits >> kDropped & 1U)) >>
                              kDropped << kDropped);
}

std::vector<double> slopes_of(const Workload& workload, size_t input) {
  std::vector<double> joined;
  for (size_t sensor = 0; sensor < workload.shape.sensors; ++sensor) {
    const auto slopes = (workload.shape.pyramid ? pyramid_slopes_of : centroids_of)(
        workload, workload.pixels_of(sensor, input));
    joined.insert(joined.end(), slopes.begin(), slopes.end());
  }
  return joined;
}

Reference::Reference(const Workload& workload, double gain, double leak, bool float16)
    : retention_(1 - leak), steps_(workload.matrices.size()) {
  const auto slopes = joined_slopes(workload);
  for (size_t matrix = 0; matrix < steps_.size(); ++matrix) {
    for (size_t actuator = 0; actuator < workload.shape.actuators; ++actuator) {
      const auto row = workload.matrices[matrix].values.subspan(actuator * slopes.size(), slopes.size());
      ByInput product{}, scale{};
      for (size_t at = 0; at < row.size(); ++at) {
        const float element = float16 ? shortened(row[at]) : row[at];
#pragma GCC unroll 8  // keeps the sums in registers
        for (size_t input = 0; input < kInputs; ++input) {
          product[input] += element * slopes[at][input];
          scale[input] += std::abs(element * slopes[at][input]);
        }
      }
      for (size_t input = 0; input < kInputs; ++input) {
        steps_[matrix][input].push_back({-gain * product[input], 1 / std::abs(gain * scale[input])});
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
