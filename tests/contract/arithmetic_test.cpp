// Rig::run compares every stage with the reference. Cases tagged [small] suit a slow checking tool.
#include <bit>
#include <cmath>
#include <map>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

// Each shape comes with its number of actuators.
void check_shapes(const std::map<std::string, std::pair<Shape, size_t>>& shapes, int frames) {
  Random random(1);
  for (const auto& [name, sized] : shapes) {
    CAPTURE(name);
    REQUIRE_NOTHROW(
        run_on_every_engine(random, random_scenario(random, {sized.first}, {sized.second}), frames));
  }
}

Shape rows_of_three(int boxes) {
  return {.width = 3,
          .height = boxes,
          .dtype = DataType::float32,
          .grid = Grid{.count = {1, boxes}, .size = {3, 1}, .pitch = {3, 1}}};
}

}  // namespace

TEST_CASE("random geometries match the reference") {
  for (int seed = 0; seed < 35; ++seed) {
    Random random(seed);
    const DataType dtype = kPixelTypes[seed % std::size(kPixelTypes)];
    CAPTURE(seed, name_of(dtype));
    const Shape shape = random_shape(random, {}, dtype);
    const LawShape law = random_law_shape(random);
    REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, {shape}, law), 6));
  }
}

TEST_CASE("each pixel type is read up to the frame's last pixel", "[small]") {
  Random random(2);
  std::vector<Shape> shapes;
  for (const DataType dtype : kPixelTypes) {
    shapes.push_back({.width = 37,
                      .height = 13,
                      .dtype = dtype,
                      .table = {{36, 12, 1, 1}, {0, 0, 1, 1}, {32, 10, 5, 3}, {2, 0, 35, 13}, {4, 1, 8, 9}}});
    shapes.push_back(scrambled(random, shapes.back()));
  }
  REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, shapes, {5}), 4));
}

TEST_CASE("the smallest shapes match the reference", "[small]") {
  check_shapes(
      {{"one pixel", {{.width = 1, .height = 1, .table = {{0, 0, 1, 1}}}, 1}},
       {"one box", {{.width = 9, .height = 7, .table = {{1, 2, 7, 4}}}, 3}},
       {"no matrix", {{.width = 9, .height = 7, .table = {{1, 2, 7, 4}, {0, 0, 3, 3}}}, 0}},
       {"no boxes", {{.width = 9, .height = 7}, 0}},
       {"boxes of one pixel", {{.width = 19, .height = 9, .grid = Grid{{19, 9}, {1, 1}, {0, 0}, {1, 1}}}, 2}},
       {"starts halfway between pixels",
        {{.width = 16, .height = 11, .grid = Grid{{4, 3}, {4, 3}, {-0.5, 0.5}, {3.5, 3.5}}}, 4}}},
      3);
}

TEST_CASE("large shapes match the reference") {
  check_shapes(
      {{"one large box", {{.width = 701, .height = 503, .table = {{0, 0, 701, 503}}}, 2}},
       {"boxes wider than 32",
        {{.width = 200, .height = 99, .grid = Grid{{3, 3}, {65, 33}, {1, 0}, {66.4, 33}}}, 9}},
       {"the widest frame", {{.width = 4096, .height = 3, .table = {{0, 0, 4096, 3}, {4090, 1, 6, 2}}}, 2}},
       {"long matrix rows",
        {{.width = 270, .height = 260, .grid = Grid{{135, 130}, {2, 2}, {0, 0}, {2, 2}}}, 7}},
       {"many actuators", {{.width = 8, .height = 4, .grid = Grid{{2, 1}, {4, 4}, {0, 0}, {4, 4}}}, 65'536}},
       {"an instrument",
        {{.width = 240, .height = 240, .grid = Grid{{40, 31}, {6, 6}, {0, 27}, {6, 6}}}, 1377}}},
      2);
}

TEST_CASE("rounding does not build up over a tall box of equal pixels") {
  const Scenario scenario =
      plain_scenario({.width = 2, .height = 4096, .dtype = DataType::float32, .table = {{0, 0, 2, 4096}}}, 1);
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (const float level : {65535.0F, 40001.0F, 0.1F, 1.0001F, 1.00005F, 1.9999F}) {
      for (const ptrdiff_t lit_rows : {1024, 2048, 3000, 4096}) {
        CAPTURE(choice.label, level, lit_rows);
        Frame frame(scenario.sensors[0].shape.pixels());
        std::fill_n(frame.begin(), 2 * lit_rows, level);
        CHECK_NOTHROW(rig.run({{frame}}));
      }
    }
  }
}

TEST_CASE("rounding does not build up over a long row of equal terms") {
  constexpr size_t kRows = 64;
  constexpr int kBoxes = 4096;
  Random random(3);
  Scenario scenario = plain_scenario(rows_of_three(kBoxes), kRows);
  scenario.sensors[0].reference.assign(scenario.slopes(), -1);
  std::vector<float> matrix;
  for (const float term : random.floats(kRows, 1, 2)) matrix.insert(matrix.end(), size_t{2} * kBoxes, term);
  scenario.law.matrix = Array::from(scenario.law.matrix.shape, matrix);
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    CHECK_NOTHROW(Rig(choice, scenario).run({{Frame(scenario.sensors[0].shape.pixels(), 1)}}));
  }
}

TEST_CASE("a pixel at the threshold and a box at min_flux count as dark", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(4), 1);
  Sensor& sensor = scenario.sensors[0];
  sensor.thresholds.assign(4, 8);
  sensor.subtract = false;
  sensor.min_flux = 20;
  sensor.reference.assign(8, 0.25);
  const Frame frame{8,    0, 32,     // only the last pixel counts
                    0,    0, 20,     // at min_flux
                    21,   0, 0,      // just above it
                    3e38, 0, 3e38};  // a flux beyond float32
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    const Outputs outputs = Rig(choice, scenario).run({{frame}});
    CHECK(outputs.slopes == std::vector<float>{0.75, 0, -1.25, 0, -0.25, 0, -0.25, 0});
    CHECK(outputs.flux == std::vector<float>{32, 20, 21, 0});
    CHECK(outputs.lit_boxes[0] == 2);
  }
}

TEST_CASE("feedback columns, extra rows and modes match the reference at any size", "[small]") {
  Random random(4);
  // An odd number of slopes leaves the feedback unaligned.
  const Shape shape{.type = "vector", .width = 7, .height = 1, .dtype = DataType::float32};
  for (const LawShape law :
       {LawShape{1, 1, 1, 1}, LawShape{5, 300, 1030, 0}, LawShape{130, 0, 3, 2}, LawShape{3, 2, 0, 515}}) {
    CAPTURE(law.outputs, law.extra_rows, law.feedback, law.mapped);
    REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, {shape}, law), 3));
  }
}

TEST_CASE("each output has its own limit, which acts before the modes are mapped", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(1), 3);
  scenario.law.limit = {0.5, 0, HUGE_VALF};
  scenario.law.shape.mapped = 2;
  scenario.law.modes_to_commands = Array::from({2, 3}, {4, 1, 0, 0, 1, 2});
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    Rig rig(choice, scenario);
    CHECK(rig.run({{{1, 0, 0}}}).correction == std::vector<float>{2, 2});
    CHECK(rig.run({{{0, 0, 1}}}).correction == std::vector<float>{-2, -2});
    CHECK(rig.run({.frames = {{0, 0, 1}}, .carry = {0.75, 5, 9}}).correction == std::vector<float>{-1, 16});
  }
}

TEST_CASE("a non-finite product shows at any gain, limit and mapping, for that frame only", "[small]") {
  Scenario scenario = plain_scenario(rows_of_three(2), 2);
  scenario.sensors[0].reference = {0, -4, 0, 0};
  Law& law = scenario.law;
  law.shape.feedback = 1;
  law.matrix = Array::from({2, 5}, {1, 1, 0, 0, 0, 1, 3e38F, 0, 0, 1});
  law.limit = {1, 1};
  const Frame harmless{0, 0, 1, 0, 0, 0};
  const Inputs overflowing{.frames = {{0, 0, 1, 0, 1, 0}}};
  const Inputs all_bits_set{.frames = {harmless}, .feedback = {std::bit_cast<float>(~0U)}};
  for (const auto& choice : engines()) {
    for (const size_t mapped : {0, 2}) {
      law.shape.mapped = mapped;
      law.modes_to_commands = mapped > 0 ? Array::from({2, 2}, {1, 0, 1, 0}) : Array{};
      Rig rig(choice, scenario);
      for (const float gain : {0.5F, 0.0F}) {
        CAPTURE(choice.label, mapped, gain);
        law.gain = {gain, gain};
        rig.stage(scenario);
        rig.adopt();
        for (const Inputs& inputs : {overflowing, all_bits_set}) {
          CHECK_FALSE(std::isfinite(rig.run(inputs).correction[1]));
          CHECK(rig.run({{harmless}}).correction == std::vector{-gain, -gain});
        }
      }
    }
  }
}

}  // namespace aortc::test
