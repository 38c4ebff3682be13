// Rig::run compares every stage with the reference. Cases tagged [small] suit a slow checking tool.
#include <cmath>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

using Values = std::vector<float>;

void check_exactly(const Scenario& scenario, const Frame& frame, const Values& slopes, const Values& flux) {
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    const Outputs outputs = Rig(choice, scenario).run({{frame}});
    CHECK(outputs.slopes == slopes);
    CHECK(outputs.flux == flux);
  }
}

Shape square_pyramid(int size, bool per_pixel) {
  return {
      .type = "pyramid",
      .width = 2 * size,
      .height = 2 * size,
      .dtype = DataType::float32,
      .pupils = {{0, 0, size, size}, {size, 0, size, size}, {0, size, size, size}, {size, size, size, size}},
      .per_pixel = per_pixel};
}

}  // namespace

TEST_CASE("every kind of sensor matches the reference, beside all the others") {
  for (int seed = 200; seed < 214; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const auto shapes = shapes_of_every_kind(random);
    const LawShape law{.outputs = 3, .extra_rows = 1, .feedback = 2};
    REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, shapes, law), 3));
  }
}

TEST_CASE("every kind of sensor matches the reference alone", "[small]") {
  Random random(10);
  for (const SensorKind& kind : kSensorKinds) {
    CAPTURE(kind.type, kind.method, kind.per_pixel);
    const Shape shape = random_shape(random, kind, DataType::float32);
    REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, {shape}, {4}), 2));
  }
}

TEST_CASE("large sensors match the reference") {
  Random random(11);
  std::vector<Shape> shapes{square_pyramid(131, false),
                            square_pyramid(130, true),
                            {.type = "intensities", .width = 301, .height = 200},
                            {.type = "vector", .width = 65'536, .height = 1, .dtype = DataType::float32}};
  for (const char* method : {"weighted_cog", "brightest", "correlation", "matched_filter"}) {
    shapes.push_back({.method = method,
                      .width = 150,
                      .height = 45,
                      .table = {{0, 0, 70, 45}, {117, 30, 33, 15}, {80, 2, 9, 9}}});
  }
  shapes.push_back(
      scrambled(random, {.width = 420, .height = 400, .grid = Grid{{42, 40}, {10, 10}, {0, 0}, {10, 10}}}));
  REQUIRE_NOTHROW(run_on_every_engine(random, random_scenario(random, shapes, {2}), 1));
}

TEST_CASE("rounding does not build up over the most equal intensities") {
  const Scenario scenario =
      plain_scenario({.type = "intensities", .width = 512, .height = 512, .dtype = DataType::float32}, 0);
  for (const auto& choice : engines()) {
    Rig rig(choice, scenario);
    for (const float level : {40001.0F, 0.1F, 1.00005F}) {
      CAPTURE(choice.label, level);
      CHECK_NOTHROW(rig.run({{Frame(scenario.slopes(), level)}}));
    }
  }
}

TEST_CASE("each of the most sensors may be absent, keep its old frame or come unannounced", "[small]") {
  for (const auto& choice : engines()) {
    Random random(12);
    auto shapes = shapes_of_every_kind(random);
    while (shapes.size() < kMaxListEntries) shapes.push_back(random_shape(random, {}, DataType::uint16));
    Rig rig(choice, random_scenario(random, shapes, {.outputs = 3, .feedback = 1}));
    REQUIRE_NOTHROW(rig.run({}));  // buffers start as zeros
    for (size_t frame = 0; frame < 9; ++frame) {
      CAPTURE(choice.label, frame);
      Inputs inputs = random_inputs(random, rig.scenario());
      for (size_t at = 0; at < shapes.size(); ++at) {
        inputs.absent.push_back((frame + at) % 3 == 0 || frame == 7 ? 2 : 0);
        if (random.chance(0.4)) inputs.frames[at].clear();
      }
      REQUIRE_NOTHROW(rig.run(inputs, {.cuts = {3}, .announced = frame % 2 == 0}));
    }
  }
}

TEST_CASE("a pyramid divides by the mean light or by each pixel's own") {
  const Frame frame{1, 4, 2, 4,  // A A B B
                    0, 9, 0, 9,  //
                    1, 8, 4, 8,  // C C D D
                    0, 9, 0, 9};
  Shape shape = square_pyramid(2, false);
  shape.valid = {1, 1, 0, 0};
  check_exactly(plain_scenario(shape, 1), frame, {0.25, 0, 0.125, 0.5}, {16});

  shape.per_pixel = true;
  shape.valid = {1, 0, 1, 0};
  Scenario scenario = plain_scenario(shape, 1);
  scenario.sensors[0].reference.assign(4, 1);
  check_exactly(scenario, frame, {-0.5, 0, -0.75, 0}, {8, 0});
}

TEST_CASE("a sensor whose one flux is at min_flux is dark") {
  for (const Shape& shape :
       {square_pyramid(1, false), Shape{.type = "intensities", .width = 2, .height = 2}}) {
    CAPTURE(shape.type);
    Scenario scenario = plain_scenario(shape, 1);
    scenario.sensors[0].min_flux = 10;
    scenario.sensors[0].reference.assign(scenario.slopes(), 1);
    check_exactly(scenario, {1, 2, 3, 4}, Values(scenario.slopes(), 0), {10});
  }
}

TEST_CASE("a sensor with one flux gives the right product in any unit of light, or is dark") {
  for (const Shape& shape :
       {square_pyramid(9, false),
        Shape{.type = "intensities", .width = 7, .height = 5, .dtype = DataType::float32}}) {
    Random random(16);
    Scenario scenario = random_scenario(random, {shape}, {5});
    scenario.sensors[0].dark.assign(shape.pixels(), 0);
    scenario.sensors[0].min_flux = 0;
    for (const auto& choice : engines()) {
      Rig rig(choice, scenario);
      for (const double unit : {1e-30, 1e-17, 1.0, 1e25}) {
        CAPTURE(choice.label, shape.type, unit);
        Frame frame(shape.pixels());
        for (double& pixel : frame) pixel = unit * random.real(1, 2);
        CHECK(rig.run({{frame}}, {{3, 12}}).lit_boxes[0] == (unit > 1e-30 ? 1 : 0));
      }
    }
  }
}

TEST_CASE("the brightest pixels stand above the next, and those that tie with it are dropped") {
  Scenario scenario = plain_scenario({.method = "brightest",
                                      .width = 5,
                                      .height = 3,
                                      .dtype = DataType::int16,
                                      .grid = Grid{{1, 3}, {5, 1}, {0, 0}, {5, 1}}},
                                     1);
  scenario.sensors[0].brightest = 2;
  const Frame frame{3,  5,  2,  1, 9,    // weights of 2 and 6
                    7,  4,  4,  4, 0,    // only the first
                    -1, -2, -3, 4, -5};  // the threshold does not go below 0
  check_exactly(scenario, frame, {1.25, -2, 1, 0, 0, 0}, {8, 3, 4});
}

TEST_CASE("correlation finds a shift to within its search, and none in a uniform box") {
  Scenario scenario = plain_scenario(
      {.method = "correlation", .width = 8, .height = 24, .grid = Grid{{1, 3}, {8, 8}, {0, 0}, {8, 8}}}, 1);
  Sensor& sensor = scenario.sensors[0];
  Values image(64, 10);
  image[3 * 8 + 4] = 20;
  sensor.pictures = {Array::from({8, 8}, image)};
  sensor.search = 2;
  sensor.reference = {0, 0, 1, 0, 0, 1};
  Frame frame(sensor.shape.pixels());
  frame[1 * 8 + 5] = 60;  // shifted by [1, -2]
  frame[11 * 8 + 6] = 40;
  frame[11 * 8 + 7] = 70;  // beyond the search
  std::fill(frame.begin() + 128, frame.end(), 65535);
  for (const auto& choice : engines()) {
    CAPTURE(choice.label);
    const Outputs outputs = Rig(choice, scenario).run({{frame}});
    const Values expected{1, 2.5, 0, -2, 0, 0};
    for (size_t at = 0; at < expected.size(); ++at) CHECK(std::abs(outputs.slopes[at] - expected[at]) < 1e-5);
  }
}

}  // namespace aortc::test
