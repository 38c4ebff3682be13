// A test's description of a loop in a user's terms, from which both the Parameters and the reference results
// are made.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::test {

struct Rectangle {
  int x0, y0, width, height;
};

struct Grid {
  std::array<int, 2> count, size;
  std::array<double, 2> origin, pitch;
  std::vector<float> valid;  // empty where every box is used
};

// The geometry and method of one sensor. With neither a grid nor a table, a Shack-Hartmann sensor has no
// boxes.
struct Shape {
  std::string type = "shack_hartmann";
  std::string method = "cog";
  int width = 0;
  int height = 0;
  DataType dtype = DataType::uint16;
  std::optional<Grid> grid;
  std::vector<Rectangle> table;
  std::vector<Rectangle> pupils;
  std::vector<float> valid;  // over a pupil or else the frame; empty where every pixel is used
  bool per_pixel = false;
  bool interleaved = false;        // xyxy
  std::vector<float> pixel_order;  // empty where they come in order

  size_t pixels() const { return static_cast<size_t>(width) * height; }
  bool has_boxes() const { return type == "shack_hartmann"; }
};

struct Sensor {
  Shape shape;
  std::vector<float> dark, flat, bad_pixels, reference;
  float min_flux = 0;

  std::vector<float> thresholds, box_weights;
  float peak_fraction = 0;
  bool subtract = true;
  int brightest = 0;
  int search = 0;
  std::vector<Array> pictures;  // the weights, the image or the two filters, each like a box or the frame
};

// With no outputs there is neither a mirror nor a matrix.
struct LawShape {
  size_t outputs = 0;
  size_t extra_rows = 0;
  size_t feedback = 0;
  size_t mapped = 0;  // the actuators, where the outputs are modes
};

struct Law {
  LawShape shape;
  Array matrix, modes_to_commands;
  std::array<Array, kSideCount> sides;  // for the modes where there are any, and for the extra rows
  std::vector<float> gain, limit;
  Precision precision = Precision::float32;
};

struct Scenario {
  std::vector<Sensor> sensors;
  Law law;

  size_t slopes() const;
};

// An image's raw values, row by row, each of which the pixel type holds exactly.
using Frame = std::vector<double>;

struct Inputs {
  std::vector<Frame> frames;     // an empty one leaves its buffer as it is
  std::vector<uint32_t> absent;  // these three are zeros where empty
  std::vector<float> carry, feedback;
  std::array<std::vector<float>, kSideCount> sides;  // an empty one is not asked for
};

// Returns the settings of the sensors only.
Settings settings_of(const Scenario& scenario);
Parameters parameters_of(const Scenario& scenario, const Parameters* previous = nullptr);

}  // namespace aortc::test
