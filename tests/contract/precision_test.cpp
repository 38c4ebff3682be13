// Rig::run holds a float16 matrix to the usual tolerance, against one whose elements have 11 significant
// bits.
#include <cmath>

#include "tests/contract/rig.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {
namespace {

Scenario half_scenario(Random& random, const std::vector<Shape>& shapes, const LawShape& law) {
  Scenario scenario = random_scenario(random, shapes, law);
  scenario.law.precision = Precision::float16;
  return scenario;
}

void scale_matrix(Law& law, const auto& factor) {
  std::vector<float> values(law.matrix.values.begin(), law.matrix.values.end());
  const size_t columns = law.matrix.shape[1];
  for (size_t at = 0; at < values.size(); ++at) values[at] *= factor(at / columns, at % columns);
  law.matrix = Array::from(law.matrix.shape, std::move(values));
}

Shape values_of(int count) {
  return {.type = "vector", .width = count, .height = 1, .dtype = DataType::float32};
}

// With one slope lit at a time, no element's error hides behind a larger one.
void check_each_column(const Scenario& scenario) {
  for (const auto& choice : engines()) {
    if (!choice.has_float16) continue;
    Rig rig(choice, scenario);
    for (size_t column = 0; column < scenario.slopes(); ++column) {
      Inputs inputs;
      size_t slope = 0;
      for (const Sensor& sensor : scenario.sensors) {
        for (double& value : inputs.frames.emplace_back(sensor.shape.pixels()))
          value = slope++ == column ? 1 : 0;
      }
      CAPTURE(choice.label, column);
      REQUIRE_NOTHROW(rig.run(inputs));
    }
  }
}

Scenario two_plain_sensors(Random& random) {
  Scenario scenario = half_scenario(random, {values_of(9), values_of(6)}, {70});
  for (Sensor& sensor : scenario.sensors) {
    std::ranges::fill(sensor.reference, 0.0F);
    std::ranges::fill(sensor.bad_pixels, 0.0F);
  }
  scenario.law.matrix = Array::from({70, 15}, random.floats(size_t{70} * 15, 0.1, 1));
  return scenario;
}

}  // namespace

TEST_CASE("a float16 matrix is rounded but for its feedback, and repeats however frames are sliced") {
  Random random(11);
  const Scenario scenario = half_scenario(random, shapes_of_every_kind(random),
                                          {.outputs = 67, .extra_rows = 2, .feedback = 5, .mapped = 11});
  Scenario next = scenario;
  redraw_matrix(random, next);
  const Inputs inputs = random_inputs(random, scenario);
  for (const auto& choice : engines()) {
    if (!choice.has_float16) continue;
    CAPTURE(choice.label);
    Rig rig(choice, scenario);
    const Outputs whole = rig.run(inputs, {.announced = false});
    CHECK(same_bits(rig.run(inputs, {{1, 5, 6, 13, 22}}), whole));
    rig.stage(next);
    rig.adopt();
    CHECK_FALSE(same_bits(rig.run(inputs), whole));
  }
}

TEST_CASE("float16 keeps its digits whatever the units of each row and column") {
  Random random(12);
  for (const float unit : {1e-15F, 1.0F, 1e15F}) {
    CAPTURE(unit);
    Scenario scenario = two_plain_sensors(random);
    scale_matrix(scenario.law, [&](size_t row, size_t column) {
      return unit * (row % 3 == 0 ? 1e-9F : 1e6F) * (column % 2 == 0 ? 1e-7F : 1e7F);
    });
    check_each_column(scenario);
  }
}

TEST_CASE("float16 keeps its digits where some rows hear only a faint sensor, or none") {
  Random random(13);
  Scenario scenario = two_plain_sensors(random);
  scale_matrix(scenario.law, [](size_t row, size_t column) {
    if (row == 5 || column == 3) return 0.0F;
    return column >= 9 ? 1e-14F : row < 2 ? 0 : 1.0F;
  });
  check_each_column(scenario);
}

}  // namespace aortc::test
