// docs/arithmetic.md in float64. It shares no code with pipeline/.
#pragma once

#include <span>
#include <vector>

#include "tests/contract/scenario.hpp"

namespace aortc::test {

struct Expected {
  double value = 0;
  double tolerance = 0;
};

struct ExpectedSlopes {
  std::vector<Expected> slopes;
  uint32_t lit_boxes = 0;
};

std::vector<Rectangle> boxes_of(const Shape& shape);

ExpectedSlopes expected_slopes(const Scenario& scenario, const Frame& frame);

// carry - gain * (matrix @ slopes), and NaN where the product is beyond float32.
std::vector<Expected> expected_correction(const Scenario& scenario, std::span<const float> slopes,
                                          std::span<const float> carry);

// The integrator and its limits, closed from the first frame.
class ReferenceLoop {
 public:
  explicit ReferenceLoop(const Scenario& scenario);

  const std::vector<Expected>& command(const Scenario& scenario, std::span<const float> slopes);

 private:
  std::vector<double> state_;
  std::vector<Expected> command_;  // each frame adds its own tolerance
};

}  // namespace aortc::test
