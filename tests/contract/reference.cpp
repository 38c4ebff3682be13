#include "tests/contract/reference.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

namespace aortc::test {
namespace {

constexpr double kTolerance = 1e-5;
constexpr double kRounding = 4 * FLT_EPSILON;  // for the few operations that follow the product

bool fits_float32(double value) { return std::abs(value) <= FLT_MAX; }

double weight_at(const Scenario& scenario, const Frame& frame, size_t at) {
  const double pixel = (frame[at] - scenario.dark[at]) * scenario.flat[at];
  if (!fits_float32(pixel)) return 0;
  if (scenario.subtract) return std::max(pixel - scenario.threshold, 0.0);
  return pixel > scenario.threshold ? pixel : 0;
}

std::vector<Expected> products_of(const Scenario& scenario, std::span<const float> slopes) {
  std::vector<Expected> products(scenario.shape.actuators);
  const float* element = scenario.matrix.values.data();
  for (Expected& product : products) {
    for (const double slope : slopes) {
      const double term = *element++ * slope;
      product.value += term;
      product.tolerance += kTolerance * std::abs(term);
    }
    if (!fits_float32(product.value)) product.value = std::nan("");
  }
  return products;
}

Expected integrated(double carry, double gain, Expected product) {
  const double change = gain * product.value;
  return {carry - change,
          std::abs(gain) * product.tolerance + kRounding * (std::abs(carry) + std::abs(change))};
}

}  // namespace

std::vector<Rectangle> boxes_of(const Shape& shape) {
  if (!shape.grid) return shape.table;
  const Grid& grid = *shape.grid;
  std::vector<Rectangle> boxes;
  for (int row = 0; row < grid.count[1]; ++row) {
    for (int column = 0; column < grid.count[0]; ++column) {
      if (!grid.valid.empty() && grid.valid[row * grid.count[0] + column] == 0) continue;
      boxes.push_back({static_cast<int>(std::floor(grid.origin[0] + column * grid.pitch[0] + 0.5)),
                       static_cast<int>(std::floor(grid.origin[1] + row * grid.pitch[1] + 0.5)), grid.size[0],
                       grid.size[1]});
    }
  }
  return boxes;
}

ExpectedSlopes expected_slopes(const Scenario& scenario, const Frame& frame) {
  const Shape& shape = scenario.shape;
  const auto boxes = boxes_of(shape);
  ExpectedSlopes expected{std::vector<Expected>(2 * boxes.size())};
  for (size_t number = 0; number < boxes.size(); ++number) {
    const Rectangle& box = boxes[number];
    double flux = 0;
    double sum_x = 0;
    double sum_y = 0;
    for (int y = 0; y < box.height; ++y) {
      for (int x = 0; x < box.width; ++x) {
        const double weight = weight_at(scenario, frame, (box.y0 + y) * shape.width + box.x0 + x);
        flux += weight;
        sum_x += weight * x;
        sum_y += weight * y;
      }
    }
    if (flux <= scenario.min_flux || !fits_float32(flux)) continue;
    ++expected.lit_boxes;
    const size_t x = shape.interleaved ? 2 * number : number;
    const size_t y = shape.interleaved ? x + 1 : x + boxes.size();
    expected.slopes[x] = {sum_x / flux - (box.width - 1) / 2.0 - scenario.reference[x],
                          kTolerance * box.width};
    expected.slopes[y] = {sum_y / flux - (box.height - 1) / 2.0 - scenario.reference[y],
                          kTolerance * box.height};
  }
  return expected;
}

std::vector<Expected> expected_correction(const Scenario& scenario, std::span<const float> slopes,
                                          std::span<const float> carry) {
  auto correction = products_of(scenario, slopes);
  for (size_t at = 0; at < correction.size(); ++at) {
    correction[at] = integrated(carry[at], scenario.gain, correction[at]);
  }
  return correction;
}

ReferenceLoop::ReferenceLoop(const Scenario& scenario) : state_(scenario.offset.size()) {
  for (const float offset : scenario.offset) command_.push_back({offset, 0});
}

const std::vector<Expected>& ReferenceLoop::command(const Scenario& scenario, std::span<const float> slopes) {
  const auto products = products_of(scenario, slopes);
  if (std::ranges::any_of(products, [](Expected product) { return std::isnan(product.value); }))
    return command_;
  const double step = scenario.step.value_or(HUGE_VAL);
  for (size_t at = 0; at < state_.size(); ++at) {
    const Expected wanted = integrated((1 - scenario.leak) * state_[at], scenario.gain, products[at]);
    const double offset = scenario.offset[at];
    double& command = command_[at].value;
    command = std::clamp(offset + wanted.value, std::max(scenario.min, command - step),
                         std::min(scenario.max, command + step));
    command_[at].tolerance += wanted.tolerance + kRounding * (std::abs(command) + std::abs(offset));
    state_[at] = command - offset;
  }
  return command_;
}

}  // namespace aortc::test
