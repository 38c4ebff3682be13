#include "pipeline/sensor/correlation.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>

#include "config/settings.hpp"
#include "pipeline/sensor/box_images.hpp"
#include "pipeline/sensor/centroider.hpp"

namespace aortc {
namespace {

// Neither the mean nor the scale moves the correlation's peak, and float32 does better without them.
std::vector<float> tiled_contrast(const std::vector<float>& picture, const Box& box) {
  const double mean =
      std::accumulate(picture.begin(), picture.end(), 0.0) / static_cast<double>(picture.size());
  const auto [least, most] = std::ranges::minmax(picture);
  const double scale = least == most ? 0 : 1 / std::max(most - mean, mean - least);
  std::vector<float> tiled;
  tiled.reserve(4 * picture.size());
  for (int y = 0; y < 2 * box.height; ++y) {
    for (int x = 0; x < 2 * box.width; ++x) {
      tiled.push_back(
          static_cast<float>((picture[y % box.height * box.width + x % box.width] - mean) * scale));
    }
  }
  return tiled;
}

int32_t checked_search(const Settings& settings, const std::string& key, std::span<const Box> boxes) {
  const auto search_px = static_cast<int32_t>(settings.integer(key));
  for (const Box& box : boxes) {
    if (2 * search_px >= std::min(box.width, box.height)) {
      settings.fail(key, fmt::format("found {}, expected less than half the side of a {} x {} box", search_px,
                                     box.width, box.height));
    }
  }
  return search_px;
}

void compile_correlation(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  sensor.rule.search_px = checked_search(settings, key + ".search", sensor.boxes);
  add_box_images(settings, key, {".image"}, sensor, tiled_contrast);
  if (std::ranges::all_of(sensor.box_images, [](float value) { return value == 0; })) {
    settings.fail(key + ".image", "found every box uniform, expected an image with contrast");
  }
}

std::string correlation_details(const SensorRule& rule) {
  return fmt::format("within {} pixels", rule.search_px);
}

std::vector<ExampleSetting> correlation_example(uint32_t smallest_side_px) {
  return {{"image", +[](float x, float y) { return std::exp(-x * x - y * y); }},
          {"search", smallest_side_px >= 5 ? 2.0 : 1.0}};
}

}  // namespace

const Centroider Correlation::kDescriptor{.name = "correlation",
                                          .compile = compile_correlation,
                                          .details = correlation_details,
                                          .example = correlation_example,
                                          .costly = true};

}  // namespace aortc
