// A float64 reference implementation of docs/sensors.md and docs/control-laws.md, against which the engines
// are checked. It shares no code with pipeline/.
#pragma once

#include <cfloat>
#include <cmath>
#include <span>
#include <vector>

#include "tests/contract/scenario.hpp"

namespace aortc::test {

inline constexpr double kTolerance = 1e-5;
inline constexpr double kRounding = 4 * FLT_EPSILON;  // for the few operations that follow a sum

inline bool fits_float32(double value) { return std::abs(value) <= FLT_MAX; }

// NaN stands for any value that is not finite.
struct Expected {
  double value = 0;
  double tolerance = 0;
};

struct ExpectedSpot {
  Expected flux;
  std::array<Expected, 2> position;
};

struct Measurement {
  std::vector<Expected> slopes, flux;
  uint32_t lit = 0;
};

std::vector<Rectangle> boxes_of(const Shape& shape);
size_t slopes_of(const Shape& shape);

double pixel_at(const Sensor& sensor, const Frame& frame, size_t at);
ExpectedSpot expected_spot(const Sensor& sensor, const Frame& frame, const Rectangle& box, double threshold);
Measurement expected_measurement(const Sensor& sensor, const Frame& frame, bool absent);

// The law's matrix as its precision rounds it.
Array stored_matrix(const Scenario& scenario);
std::vector<Expected> expected_products(const Array& matrix, std::span<const Expected> vector);
std::vector<Expected> expected_correction(const Law& law, std::span<const float> products,
                                          std::span<const float> carry);

}  // namespace aortc::test
