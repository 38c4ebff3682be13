#include "gpu/plan/bands.hpp"

#include <numeric>

#include "gpu/plan/box_groups.hpp"
#include "tests/gpu/shapes.hpp"
#include "tests/support/catch.hpp"

namespace aortc::test {

TEST_CASE("only a large matrix is cut into bands, and the last is the smallest") {
  const size_t band_bytes = GraphOptions().band_bytes;
  CHECK(Bands(loop_of({disc_sensor(240, 40)}, {1377}), band_bytes, true).all().size() == 1);
  const Bands elt(loop_of({disc_sensor(800, 80)}, {5316}), band_bytes, true);
  REQUIRE(elt.all().size() == kMostBands);
  CHECK(std::ranges::min_element(elt.all(), {}, [](const Band& band) { return band.columns.size(); }) ==
        elt.all().end() - 1);
}

TEST_CASE("the bands take every column once, and each box once its pixels have been fetched") {
  const Parameters parameters = loop_of(
      {disc_sensor(99, 11, true), reversed(disc_sensor(60, 10)), pyramid_sensor(61, 20), disc_sensor(30, 2)},
      {.outputs = 70, .states = 33});
  const Bands bands(parameters, GENERATE(as<size_t>(), 1, 25'000, SIZE_MAX), true);
  std::vector<uint32_t> vector(bands.vector_size(), kNoBox), columns;
  std::vector<size_t> fetched_bytes(4), boxes(4);
  for (const Band& band : bands.all()) {
    CHECK(band.first_column % 4 == 0);
    std::ranges::copy(band.columns, vector.begin() + band.first_column);
    std::ranges::copy(band.columns, std::back_inserter(columns));
    for (size_t at = 0; at < 4; ++at) {
      const SensorParameters& sensor = parameters.sensors[at];
      const BandPart& part = band.parts[at];
      // A word counts as fetched only as far as its rows had arrived.
      CHECK(part.first_word * size_t{16} <= fetched_bytes[at]);
      fetched_bytes[at] = std::max(
          fetched_bytes[at], std::min(part.end_word * size_t{16}, part.rows * sensor.frame.row_bytes()));
      for (const uint32_t number : part.slots) {
        if (number == kNoBox) continue;
        ++boxes[at];
        const Box& box = sensor.boxes[number];
        const uint32_t x = sensor.layout.first_x + number, place = bands.slope_places()[x];
        REQUIRE((box.y0 + box.height) * sensor.frame.row_bytes() <= fetched_bytes[at]);
        REQUIRE(std::ranges::count(band.columns, x) == 1);
        REQUIRE(bands.slope_places()[sensor.layout.first_y + number] == place + 1);
      }
    }
  }
  for (size_t at = 0; at < 4; ++at) CHECK(boxes[at] == parameters.sensors[at].boxes.size());
  for (uint32_t slope = 0; slope < parameters.slopes(); ++slope)
    REQUIRE(vector[bands.slope_places()[slope]] == slope);
  CHECK(vector[32] == parameters.slopes() + 32);
  std::vector<uint32_t> all(parameters.slopes() + 33);
  std::iota(all.begin(), all.end(), 0U);
  std::ranges::sort(columns);
  CHECK(columns == all);
}

TEST_CASE("a band is ready once every sliced sensor has its rows, but never the last") {
  const Bands bands(loop_of({disc_sensor(80, 8), point_sensor(9), disc_sensor(160, 8)}, {5}), 1, true);
  REQUIRE(bands.all().size() == kMostBands);
  const uint32_t first = bands.all()[1].parts[0].rows, third = bands.all()[1].parts[2].rows;
  CHECK(bands.ready(std::vector<uint32_t>{80, 9, 0}) == 0);
  CHECK(bands.ready(std::vector<uint32_t>{first, 0, third - 1}) == 1);
  CHECK(bands.ready(std::vector<uint32_t>{first, 0, third}) == 2);
  CHECK(bands.ready(std::vector<uint32_t>{80, 9, 160}) == kMostBands - 1);
}

}  // namespace aortc::test
