#include "pipeline/sensor/brightest.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "config/settings.hpp"
#include "pipeline/sensor/box_images.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

void compile_brightest(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  const auto pixels = static_cast<size_t>(settings.integer(key + ".pixels"));
  const size_t smallest = area_of(std::ranges::min(sensor.boxes, {}, area_of));
  if (pixels >= smallest) {
    settings.fail(
        key + ".pixels",
        fmt::format("found {}, expected fewer than the {} pixels of the smallest box", pixels, smallest));
  }
  sensor.rule.brightest_pixels = static_cast<int32_t>(pixels);
}

std::string brightest_details(const SensorRule& rule) {
  return fmt::format("{} pixels", rule.brightest_pixels);
}

std::vector<ExampleSetting> brightest_example(uint32_t /*smallest_side_px*/) { return {{"pixels", 4.0}}; }

}  // namespace

const Centroider Brightest::kDescriptor{.name = "brightest",
                                        .compile = compile_brightest,
                                        .details = brightest_details,
                                        .example = brightest_example};

}  // namespace aortc
