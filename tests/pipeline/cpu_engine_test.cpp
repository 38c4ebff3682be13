#include "pipeline/cpu/cpu_engine.hpp"

#include <cmath>
#include <cstring>

#include "tests/pipeline/small_loop.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/random.hpp"

namespace aortc {
namespace {

constexpr uint32_t kFrameSide = 64;
constexpr uint32_t kRowsBeforeLastSlice = 60;
constexpr size_t kMatrixRows = 3;

struct SlicedSensor {
  std::string name;
  test::Changes keys;
  size_t slopes;
  size_t axes;  // the slopes are all x and then all y, if there are two
};

std::vector<SlicedSensor> sliced_sensors() {
  const auto of_points = [](const std::string& type, const test::Changes& more) {
    test::Changes keys{{"sensors.wfs.subapertures", std::nullopt}, {"sensors.wfs.type", type}};
    keys.insert(keys.end(), more.begin(), more.end());
    return keys;
  };
  const auto pyramid = [&](const std::string& normalise) {
    return of_points("pyramid",
                     {{"sensors.wfs.pupils.origins", Array::from({4, 2}, {0, 0, 32, 0, 0, 32, 32, 32})},
                      {"sensors.wfs.pupils.size", 32.0},
                      {"sensors.wfs.normalisation", normalise}});
  };
  return {{"boxes", {{"sensors.wfs.subapertures.grid", 16.0}}, 512, 2},
          {"pyramid by its mean", pyramid("mean"), 2048, 2},
          {"pyramid by pixel", pyramid("pixel"), 2048, 2},
          {"intensities", of_points("intensities", {}), 4096, 1},
          {"vector", of_points("vector", {}), 4096, 1}};
}

}  // namespace

// The engine reads the matrix in place, so a column that is spoilt after it was multiplied does no harm.
TEST_CASE("the cpu engine multiplies most of every sensor's columns before the last slice") {
  for (auto [name, keys, slopes, axes] : sliced_sensors()) {
    CAPTURE(name);
    test::Random random(3);
    const auto values = std::make_shared<std::vector<float>>(random.floats(kMatrixRows * slopes, -1, 1));
    const std::vector<float> matrix = *values;
    keys.insert(keys.end(), {{"sensors.wfs.frame.width", double{kFrameSide}},
                             {"sensors.wfs.frame.height", double{kFrameSide}},
                             {"sensors.wfs.frame.dtype", std::string("uint16")},
                             {"reconstructor.matrix", Array{{kMatrixRows, slopes}, *values, values}},
                             {"controller.gain", 0.5}});
    const Parameters parameters = compile(test::small_loop(keys));
    const auto engine = make_cpu_engine(parameters, {.most_packed_bytes = 0});
    const EngineBuffers& buffers = engine->buffers();
    std::vector<uint16_t> pixels(size_t{kFrameSide} * kFrameSide);
    for (uint16_t& pixel : pixels) pixel = random.whole(1, 1000);
    std::memcpy(buffers.frames[0].data(), pixels.data(), buffers.frames[0].size());

    engine->begin(0);
    engine->rows_ready(0, kRowsBeforeLastSlice);
    const size_t axis_slopes = slopes / axes;
    for (size_t at = 0; at < values->size(); ++at) {
      if (at % axis_slopes < axis_slopes * 7 / 8) (*values)[at] = NAN;
    }
    REQUIRE((engine->finish(INT64_MAX) && engine->collect(INT64_MAX)));

    for (size_t row = 0; row < kMatrixRows; ++row) {
      double product = 0, size = 0;
      for (size_t at = 0; at < slopes; ++at) {
        const double term = double{matrix[row * slopes + at]} * buffers.slopes[at];
        product += term;
        size += std::abs(term);
      }
      CHECK(std::abs(buffers.products[row] - product) < 1e-5 * size);
    }

    // A frame that comes whole does meet the spoilt columns.
    REQUIRE(engine->finish(INT64_MAX));
    CHECK(std::isnan(buffers.products[0]));
  }
}

}  // namespace aortc
