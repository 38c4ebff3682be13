#include "calibration/common/sensor_light.hpp"

#include <spdlog/fmt/fmt.h>

#include "base/quantile.hpp"
#include "calibration/common/image_order.hpp"

namespace aortc::calibration {
namespace {

// With this many frames, the noise of the mean stays well under kLitDeviations in every pixel.
constexpr int64_t kLightFrames = 50;
constexpr float kLitDeviations = 2;

// The mean of a pixel less its dark, and its deviation from frame to frame.
struct PixelLevel {
  float mean = 0, deviation = 0, dark = 0;
};

// The typical level and noise of the dimmest quarter, which is taken to have no light.
PixelLevel background_of(std::vector<PixelLevel> pixels) {
  std::ranges::sort(pixels, {}, &PixelLevel::mean);
  pixels.resize((pixels.size() + 3) / 4);
  std::vector<float> deviations(pixels.size());
  std::ranges::transform(pixels, deviations.begin(), &PixelLevel::deviation);
  return pixels.empty() ? PixelLevel() : PixelLevel{pixels[pixels.size() / 2].mean, median(deviations)};
}

class MeanImage {
 public:
  MeanImage(const LiveLoop& loop, const SensorParameters& sensor) : sensor_(sensor) {
    const Moments moments = average_frames(loop, "pixels." + sensor.name, kLightFrames);
    if (moments.mean.values.size() != sensor.frame.pixels())
      throw std::runtime_error("the frame's size changed during the measurement");
    mean_ = in_image_order(loop.settings(), sensor.name, moments.mean);
    deviation_ = in_image_order(loop.settings(), sensor.name, moments.deviation);
  }

  // Bad pixels are left out.
  void add(size_t at, std::vector<PixelLevel>& pixels) const {
    if (sensor_.flat[at] == 0 || !std::isfinite(mean_.values[at] + deviation_.values[at])) return;
    pixels.push_back({mean_.values[at] - sensor_.dark[at], deviation_.values[at], sensor_.dark[at]});
  }

  std::vector<PixelLevel> within(size_t x0, size_t y0, size_t width, size_t height) const {
    std::vector<PixelLevel> pixels;
    for (size_t y = y0; y < y0 + height; ++y) {
      for (size_t x = x0; x < x0 + width; ++x) add(y * sensor_.frame.width + x, pixels);
    }
    return pixels;
  }

  // Whether this quantile of the pixels stands above the background by more than one frame's noise can.
  bool is_lit(const std::vector<PixelLevel>& pixels, double fraction, PixelLevel background) const {
    std::vector<float> means(pixels.size());
    std::ranges::transform(pixels, means.begin(), &PixelLevel::mean);
    const float noise = std::max(background.deviation, least_noise(sensor_));
    return !means.empty() && quantile(means, fraction) - background.mean > kLitDeviations * noise;
  }

 private:
  const SensorParameters& sensor_;
  Array mean_, deviation_;
};

}  // namespace

float least_noise(const SensorParameters& sensor) {
  constexpr float kOfWholeCounts = 0.5F;
  const bool is_float = sensor.frame.dtype == DataType::float32 || sensor.frame.dtype == DataType::float64;
  return is_float ? 0 : kOfWholeCounts;
}

// A camera may saturate below the largest value of its type, as one of 12 bits does. Such pixels have no
// noise.
PixelLight measure_pixel_light(const LiveLoop& loop, const SensorParameters& sensor) {
  const auto pixels = MeanImage(loop, sensor).within(0, 0, sensor.frame.width, sensor.frame.height);
  float highest = 0, most_noise = 0;
  for (const PixelLevel& pixel : pixels) {
    highest = std::max(highest, pixel.mean + pixel.dark);
    most_noise = std::max(most_noise, pixel.deviation);
  }
  PixelLight light;
  for (const PixelLevel& pixel : pixels) {
    if (pixel.mean <= kLitDeviations * std::max(pixel.deviation, least_noise(sensor))) continue;
    ++light.lit;
    light.counts += pixel.mean;
    if (pixel.deviation == 0 && most_noise > 0 && pixel.mean + pixel.dark > highest - 1) ++light.saturated;
  }
  return light;
}

std::vector<bool> find_lit_fluxes(const LiveLoop& loop, const SensorParameters& sensor) {
  std::vector<bool> lit(sensor.fluxes(), true);
  if (sensor.type == SensorType::vector) return lit;
  const MeanImage image(loop, sensor);
  PixelLevel background = background_of(image.within(0, 0, sensor.frame.width, sensor.frame.height));
  if (sensor.type == SensorType::shack_hartmann) {
    for (size_t at = 0; at < lit.size(); ++at) {
      const Box& box = sensor.boxes[at];
      const auto pixels = image.within(box.x0, box.y0, box.width, box.height);
      // A box has its own level, so that the offset of one amplifier does not pass for light.
      lit[at] = image.is_lit(pixels, 1, {background_of(pixels).mean, background.deviation});
    }
    return lit;
  }
  std::vector<PixelLevel> valid;
  for (const uint32_t point : sensor.points) {
    if (sensor.pupils.empty()) image.add(point, valid);
    for (const Box& pupil : sensor.pupils) image.add(pupil.y0 * sensor.frame.width + pupil.x0 + point, valid);
  }
  // Bare intensities may fill the frame evenly or lie in a few pixels, so only the dark gives their level.
  if (sensor.pupils.empty()) background.mean = 0;
  lit.assign(lit.size(), image.is_lit(valid, sensor.pupils.empty() ? 1 : 0.75, background));
  return lit;
}

void require_light(const LiveLoop& loop) {
  std::vector<std::string> unlit;
  for (const std::string& name : loop.settings().names("sensors")) {
    const SensorParameters sensor = compile_sensor(loop.settings(), name, 0);
    if (sensor.slopes() == 0 || is_async(loop.settings(), name)) continue;
    const std::vector<bool> lit = find_lit_fluxes(loop, sensor);
    const auto without_light = static_cast<double>(std::ranges::count(lit, false));
    if (without_light <= kMostUnlitFraction * static_cast<double>(lit.size())) return;
    unlit.push_back(name);
  }
  if (unlit.empty()) return;
  throw std::runtime_error(
      fmt::format("found no light above the noise on sensor {}, expected a steady source: switch the lamp on",
                  fmt::join(unlit, " or ")));
}

double fraction_with_shot_noise(const Moments& pixels) {
  constexpr float kBrightDeviations = 10;
  constexpr float kNoisier = 1.5F;
  std::vector<PixelLevel> levels;
  levels.reserve(pixels.mean.values.size());
  for (size_t at = 0; at < pixels.mean.values.size(); ++at) {
    const PixelLevel level{pixels.mean.values[at], pixels.deviation.values[at]};
    levels.push_back(std::isfinite(level.mean + level.deviation) ? level : PixelLevel());
  }
  const PixelLevel background = background_of(levels);
  const auto bright = std::ranges::count_if(levels, [&](const PixelLevel& pixel) {
    return pixel.mean > background.mean + kBrightDeviations * std::max(background.deviation, 1.0F) &&
           pixel.deviation > kNoisier * background.deviation;
  });
  return static_cast<double>(bright) / static_cast<double>(levels.size());
}

}  // namespace aortc::calibration
