#include "bench/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace aortc::bench {
namespace {

using Position = std::array<double, 2>;

// `weights` are those of one box, row by row.
Position centre_of_gravity(std::span<const double> weights, int side) {
  double flux = 0, moment_x = 0, moment_y = 0;
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      flux += weights[y * side + x];
      moment_x += weights[y * side + x] * x;
      moment_y += weights[y * side + x] * y;
    }
  }
  const double centre = (side - 1) / 2.0;
  return {moment_x / flux - centre, moment_y / flux - centre};
}

// The image's mean and scale move no peak, so they stay in.
Position best_shift(std::span<const double> weights, std::span<const float> image, int side) {
  const auto match = [&](int shift_x, int shift_y) {
    double sum = 0;
    for (int y = 0; y < side; ++y) {
      const int row = (y - shift_y + side) % side * side;
      for (int x = 0; x < side; ++x) sum += weights[y * side + x] * image[row + (x - shift_x + side) % side];
    }
    return sum;
  };
  std::tuple<double, int, int> best{};
  for (int y = -kSearchPx; y <= kSearchPx; ++y) {
    for (int x = -kSearchPx; x <= kSearchPx; ++x) best = std::max(best, {match(x, y), x, y});
  }
  const auto [peak, x, y] = best;
  const auto top = [middle = peak](double before, double after) {
    return (after - before) / (2 * (2 * middle - before - after));
  };
  return {x + top(match(x - 1, y), match(x + 1, y)), y + top(match(x, y - 1), match(x, y + 1))};
}

std::vector<double> centroids_of(const Workload& workload, std::span<const uint16_t> pixels) {
  const Shape& shape = workload.shape;
  const Array image = centred_spot(shape);
  const auto side = static_cast<int>(shape.box());
  std::vector<double> across, down, weights;
  for (size_t cell = 0; cell < workload.valid.values.size(); ++cell) {
    if (workload.valid.values[cell] == 0) continue;
    const size_t corner = (cell / shape.grid * shape.side + cell % shape.grid) * shape.box();
    weights.clear();
    for (size_t y = 0; y < shape.box(); ++y) {
      for (size_t at = corner + y * shape.side; at < corner + y * shape.side + shape.box(); ++at)
        weights.push_back(std::max(pixels[at] - double{workload.dark.values[at]} - kThreshold, 0.0));
    }
    const auto [x, y] =
        shape.correlates ? best_shift(weights, image.values, side) : centre_of_gravity(weights, side);
    across.push_back(x);
    down.push_back(y);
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
