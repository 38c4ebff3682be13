// Rig::run compares every stage with the reference. Cases tagged [small] suit a slow checking tool.
#include <cmath>
#include <map>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

void check_frames(Random& random, const Scenario& scenario, int count) {
  std::vector<Frame> frames(count);
  for (Frame& frame : frames) frame = random_frame(random, scenario);
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (int frame = 0; frame < count; ++frame) {
      CAPTURE(choice.label, frame);
      REQUIRE_NOTHROW(rig.run(frames[frame]));
    }
  }
}

void check_shapes(const std::map<std::string, Shape>& shapes, int frames) {
  Random random(1);
  for (const auto& [name, shape] : shapes) {
    CAPTURE(name);
    check_frames(random, random_scenario(random, shape), frames);
  }
}

// No calibration, and a matrix of ones.
Scenario plain_scenario(const Shape& shape) {
  const size_t slopes = 2 * boxes_of(shape).size();
  return {.shape = shape,
          .dark = std::vector<float>(shape.pixels(), 0),
          .flat = std::vector<float>(shape.pixels(), 1),
          .reference = std::vector<float>(slopes, 0),
          .matrix = Array::from({shape.actuators, slopes}, std::vector<float>(shape.actuators * slopes, 1)),
          .gain = 1,
          .offset = std::vector<float>(shape.actuators, 0)};
}

Shape rows_of_three(int boxes, size_t actuators) {
  return {.width = 3,
          .height = boxes,
          .dtype = DataType::float32,
          .grid = Grid{.count = {1, boxes}, .size = {3, 1}, .pitch = {3, 1}},
          .actuators = actuators};
}

}  // namespace

TEST_CASE("random geometries match the reference") {
  for (int seed = 0; seed < 56; ++seed) {
    Random random(seed);
    const DataType dtype = kPixelTypes[seed % std::size(kPixelTypes)];
    CAPTURE(seed, name_of(dtype));
    check_frames(random, random_scenario(random, random_shape(random, dtype)), 6);
  }
}

TEST_CASE("each pixel type is read up to the frame's last pixel", "[small]") {
  Random random(2);
  for (const DataType dtype : kPixelTypes) {
    CAPTURE(name_of(dtype));
    const Shape shape{.width = 37,
                      .height = 13,
                      .dtype = dtype,
                      .table = {{36, 12, 1, 1}, {0, 0, 1, 1}, {32, 10, 5, 3}, {2, 0, 35, 13}, {4, 1, 8, 9}},
                      .actuators = 5};
    check_frames(random, random_scenario(random, shape), 4);
  }
}

TEST_CASE("the smallest shapes match the reference", "[small]") {
  check_shapes(
      {{"one pixel", {.width = 1, .height = 1, .table = {{0, 0, 1, 1}}, .actuators = 1}},
       {"one box", {.width = 9, .height = 7, .table = {{1, 2, 7, 4}}, .actuators = 3}},
       {"no matrix", {.width = 9, .height = 7, .table = {{1, 2, 7, 4}, {0, 0, 3, 3}}}},
       {"no boxes", {.width = 9, .height = 7}},
       {"boxes of one pixel",
        {.width = 19, .height = 9, .grid = Grid{{19, 9}, {1, 1}, {0, 0}, {1, 1}}, .actuators = 2}},
       {"starts halfway between pixels",
        {.width = 16, .height = 11, .grid = Grid{{4, 3}, {4, 3}, {-0.5, 0.5}, {3.5, 3.5}}, .actuators = 4}}},
      3);
}

TEST_CASE("large shapes match the reference") {
  check_shapes(
      {{"one large box", {.width = 701, .height = 503, .table = {{0, 0, 701, 503}}, .actuators = 2}},
       {"boxes wider than 32",
        {.width = 200, .height = 99, .grid = Grid{{3, 3}, {65, 33}, {1, 0}, {66.4, 33}}, .actuators = 9}},
       {"the widest frame",
        {.width = 4096, .height = 3, .table = {{0, 0, 4096, 3}, {4090, 1, 6, 2}}, .actuators = 2}},
       {"long matrix rows",
        {.width = 270, .height = 260, .grid = Grid{{135, 130}, {2, 2}, {0, 0}, {2, 2}}, .actuators = 7}},
       {"many actuators",
        {.width = 8, .height = 4, .grid = Grid{{2, 1}, {4, 4}, {0, 0}, {4, 4}}, .actuators = 65'536}},
       {"an instrument",
        {.width = 240, .height = 240, .grid = Grid{{40, 31}, {6, 6}, {0, 27}, {6, 6}}, .actuators = 1377}}},
      2);
}

TEST_CASE("rounding does not build up over a tall box of equal pixels") {
  const Scenario scenario = plain_scenario(
      {.width = 2, .height = 4096, .dtype = DataType::float32, .table = {{0, 0, 2, 4096}}, .actuators = 1});
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (const float level : {65535.0F, 40001.0F, 0.1F, 1.0001F, 1.00005F, 1.9999F}) {
      for (const ptrdiff_t lit_rows : {1024, 2048, 3000, 4096}) {
        CAPTURE(choice.label, level, lit_rows);
        Frame frame(scenario.shape.pixels());
        std::fill_n(frame.begin(), 2 * lit_rows, level);
        CHECK_NOTHROW(rig.run(frame));
      }
    }
  }
}

TEST_CASE("rounding does not build up over a long row of equal terms") {
  constexpr size_t kRows = 64;
  constexpr int kBoxes = 4096;
  Random random(3);
  Scenario scenario = plain_scenario(rows_of_three(kBoxes, kRows));
  scenario.reference.assign(scenario.reference.size(), -1);
  std::vector<float> matrix;
  for (const float term : random.floats(kRows, 1, 2)) matrix.insert(matrix.end(), size_t{2} * kBoxes, term);
  scenario.matrix = Array::from(scenario.matrix.shape, matrix);
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    CHECK_NOTHROW(Rig(choice, scenario).run(Frame(scenario.shape.pixels(), 1)));
  }
}

TEST_CASE("a pixel at the threshold and a box at min_flux count as dark", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(4, 1));
  scenario.threshold = 8;
  scenario.subtract = false;
  scenario.min_flux = 20;
  scenario.reference.assign(8, 0.25);
  const Frame frame{8,    0, 32,     // only the last pixel counts
                    0,    0, 20,     // at min_flux
                    21,   0, 0,      // just above it
                    3e38, 0, 3e38};  // a flux beyond float32
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    const Outputs outputs = Rig(choice, scenario).run(frame);
    CHECK(outputs.slopes == std::vector<float>{0.75, 0, -1.25, 0, -0.25, 0, -0.25, 0});
    CHECK(outputs.lit_boxes == 2);
  }
}

TEST_CASE("the limits act, and do not wind the integrator up", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(1, 1));
  scenario.offset = {0.25};
  scenario.min = -0.5;
  scenario.max = 1;
  scenario.step = 0.5;
  const Frame far_left{1, 0, 0};        // a slope of -1
  const Frame far_right{0, 0, 1};       // +1
  const Frame nearly_centred{0, 7, 1};  // +0.125
  const std::vector<std::pair<Frame, float>> commands{
      {far_left, 0.75},   {far_left, 1},          {far_left, 1},      {nearly_centred, 0.875},
      {far_right, 0.375}, {nearly_centred, 0.25}, {far_right, -0.25}, {far_right, -0.5},
      {far_right, -0.5},  {far_left, 0}};
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    Rig rig(choice, scenario);
    for (const auto& [frame, command] : commands) CHECK(rig.run(frame).command == std::vector{command});
  }
}

TEST_CASE("a non-finite product shows at any gain, and leaves the state as it was", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(2, 2));
  scenario.reference = {0, -4, 0, 0};
  scenario.matrix = Array::from({2, 4}, {1, 1, 0, 0, 1, 3e38F, 0, 0});
  scenario.min = -10;
  scenario.max = 10;
  const Frame harmless{0, 0, 1, 0, 0, 0};
  const Frame overflowing{0, 0, 1, 0, 1, 0};
  for (const auto& choice : engines()) {
    for (const float gain : {0.5F, 0.0F}) {
      CAPTURE(choice.label, gain);
      scenario.gain = gain;
      Rig rig(choice, scenario);
      CHECK(rig.run(harmless).command == std::vector{-gain, -gain});
      const Outputs outputs = rig.run(overflowing);
      CHECK_FALSE(std::isfinite(outputs.correction[1]));
      CHECK(outputs.command == std::vector{-gain, -gain});
      CHECK(rig.run(harmless).command == std::vector{-2 * gain, -2 * gain});
    }
  }
}

}  // namespace aortc::test
