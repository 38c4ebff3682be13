// A loop as a user would describe it, from which both the Settings and the reference are made.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "config/message.hpp"
#include "config/settings.hpp"
#include "tests/support/random.hpp"

namespace aortc::test {

inline constexpr DataType kPixelTypes[] = {DataType::uint8,  DataType::uint16, DataType::int16,
                                           DataType::uint32, DataType::int32,  DataType::float32,
                                           DataType::float64};

struct Rectangle {
  int x0, y0, width, height;
};

struct Grid {
  std::array<int, 2> count, size;
  std::array<double, 2> origin, pitch;
  std::vector<float> valid;  // empty where every box is used
};

// With neither a grid nor a table, the sensor has no boxes.
struct Shape {
  int width = 0;
  int height = 0;
  DataType dtype = DataType::uint16;
  std::optional<Grid> grid;
  std::vector<Rectangle> table;
  bool interleaved = false;  // xyxy
  size_t actuators = 0;      // 0 for neither a mirror nor a matrix

  size_t pixels() const { return static_cast<size_t>(width) * height; }
};

struct Scenario {
  Shape shape;
  std::vector<float> dark, flat, reference;
  float threshold = 0;
  bool subtract = true;
  float min_flux = 0;

  Array matrix;
  double gain = 0;
  double leak = 0;
  std::vector<float> offset;
  double min = -1e6;
  double max = 1e6;
  std::optional<double> step;
};

// Raw values, row by row, each of which the pixel type holds exactly.
using Frame = std::vector<double>;

Settings settings_of(const Scenario& scenario);

Shape random_shape(Random& random, DataType dtype);
Scenario random_scenario(Random& random, const Shape& shape);
// Everything that may change under a running engine, but for the matrix.
void redraw_tables(Random& random, Scenario& scenario);
void redraw_matrix(Random& random, Scenario& scenario);

// Spots, dark boxes, saturated pixels and, where the type has them, non-finite ones.
Frame random_frame(Random& random, const Scenario& scenario);

}  // namespace aortc::test
