// Generates random sensors, control laws and frames for the engine contract tests.
#pragma once

#include "tests/contract/scenario.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {

inline constexpr DataType kPixelTypes[] = {DataType::uint8,  DataType::uint16, DataType::int16,
                                           DataType::uint32, DataType::int32,  DataType::float32,
                                           DataType::float64};

struct SensorKind {
  const char* type = "shack_hartmann";
  const char* method = "cog";
  bool per_pixel = false;
};

inline constexpr SensorKind kSensorKinds[] = {{},
                                              {.method = "weighted_cog"},
                                              {.method = "brightest"},
                                              {.method = "correlation"},
                                              {.method = "matched_filter"},
                                              {.type = "pyramid"},
                                              {.type = "pyramid", .per_pixel = true},
                                              {.type = "intensities"},
                                              {.type = "vector"}};

Shape random_shape(Random& random, const SensorKind& kind, DataType dtype);
Shape scrambled(Random& random, Shape shape);
// Returns a shape of each kind of sensor, in a random order.
std::vector<Shape> shapes_of_every_kind(Random& random);
LawShape random_law_shape(Random& random);

Scenario random_scenario(Random& random, const std::vector<Shape>& shapes, const LawShape& law);
// Redraws everything that may change under a running engine, except the matrices.
void redraw_tables(Random& random, Scenario& scenario);
void redraw_matrix(Random& random, Scenario& scenario);
void redraw_modes_to_commands(Random& random, Scenario& scenario);

// Spots, dark boxes, saturated pixels and, where the type has them, non-finite ones.
Frame random_frame(Random& random, const Sensor& sensor);
// A new frame from every sensor.
Inputs random_inputs(Random& random, const Scenario& scenario);

}  // namespace aortc::test
