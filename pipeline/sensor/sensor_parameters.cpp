#include "pipeline/sensor/sensor_parameters.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "config/choices.hpp"
#include "pipeline/sensor/centroid_parameters.hpp"
#include "pipeline/sensor/geometry.hpp"

namespace aortc {
namespace {

SensorType checked_type(const Settings& settings, const std::string& key) {
  const std::string type = checked_choice(settings, key + ".type");
  using enum SensorType;
  // Until its pupils are found, a pyramid runs as a sensor with no boxes does.
  if (type == "pyramid" && !settings.has(key + ".pupils")) return shack_hartmann;
  return type == "pyramid"       ? pyramid
         : type == "intensities" ? intensities
         : type == "vector"      ? vector
                                 : shack_hartmann;
}

FrameFormat frame_format(const Settings& settings, const std::string& key, SensorType type) {
  const FrameFormat frame{.width = static_cast<uint32_t>(settings.integer(key + ".width")),
                          .height = static_cast<uint32_t>(settings.integer(key + ".height")),
                          .dtype = data_type_named(settings.text(key + ".dtype")).value()};
  if (frame.width > kMaxFrameSide && (type != SensorType::vector || frame.height > 1)) {
    settings.fail(key + ".width",
                  fmt::format("found {}, expected at most {}, except for a vector of height 1", frame.width,
                              kMaxFrameSide));
  }
  return frame;
}

void add_pixel_tables(const Settings& settings, const std::string& key, SensorParameters& sensor) {
  const auto image = [&](const char* own) {
    return settings.image(key + own, sensor.frame.width, sensor.frame.height);
  };
  sensor.dark = image(".dark");
  sensor.flat = image(".flat");
  const auto bad = image(".bad_pixels");
  for (size_t at = 0; at < bad.size(); ++at) {
    if (bad[at] != 0) sensor.flat[at] = 0;
  }
  sensor.dark.resize(bad.size() + kSparePixels);
  sensor.flat.resize(bad.size() + kSparePixels);
}

// This function and the next place the slopes in the joined vector, and read their reference.
void add_slope_pairs(const Settings& settings, const std::string& key, size_t pairs, uint32_t first,
                     SensorParameters& sensor) {
  sensor.layout = settings.text(key + ".slope_order") == "xxyy"
                      ? SlopeLayout{first, first + static_cast<uint32_t>(pairs), 1}
                      : SlopeLayout{first, first + 1, 2};
  sensor.reference = settings.vector(key + ".reference", 2 * pairs, "slope");
}

void add_single_slopes(const Settings& settings, const std::string& key, uint32_t first,
                       SensorParameters& sensor) {
  sensor.layout = {first, first, 1};
  const FrameFormat& frame = sensor.frame;
  const std::string reference = key + ".reference";
  const size_t slopes = sensor.points.size();
  const Array given = settings.array(
      reference,
      one_of_shapes(
          {{slopes}, {frame.height, frame.width}, {frame.pixels()}},
          fmt::format("one number, shape ({},) with a value for each slope, or the frame's ({}, {})", slopes,
                      frame.height, frame.width)));
  sensor.reference = settings.holds_array(reference) && given.values.size() == frame.pixels()
                         ? settings.gather(reference, given, frame.pixels(), sensor.points)
                         : settings.vector(reference, slopes, "slope");
}

}  // namespace

bool SensorParameters::same_shape(const SensorParameters& other) const {
  return type == other.type && frame == other.frame && pixel_order == other.pixel_order &&
         layout == other.layout && boxes == other.boxes && method == other.method && pupils == other.pupils &&
         per_pixel == other.per_pixel && points == other.points;
}

SensorParameters compile_sensor(const Settings& settings, const std::string& name, size_t first_slope) {
  const std::string key = "sensors." + name;
  const auto first = static_cast<uint32_t>(first_slope);
  SensorParameters sensor{.name = name, .type = checked_type(settings, key)};
  sensor.frame = frame_format(settings, key + ".frame", sensor.type);
  sensor.pixel_order = resolve_pixel_order(settings, key, sensor.frame);
  add_pixel_tables(settings, key, sensor);
  sensor.rule.min_flux = static_cast<float>(settings.number(key + ".min_flux"));

  if (sensor.type == SensorType::shack_hartmann) {
    sensor.boxes = resolve_boxes(settings, key + ".subapertures", sensor.frame);
    add_centroid_parameters(settings, key, sensor);
    add_slope_pairs(settings, key, sensor.boxes.size(), first, sensor);
  } else if (sensor.type == SensorType::pyramid) {
    resolve_pupils_and_points(settings, key, sensor);
    sensor.per_pixel = settings.text(key + ".normalisation") == "pixel";
    add_slope_pairs(settings, key, sensor.points.size(), first, sensor);
  } else {
    sensor.points = resolve_points(settings, key, sensor.frame);
    add_single_slopes(settings, key, first, sensor);
  }
  // Fainter signals could underflow when they are multiplied before the division.
  constexpr float kFaintestSharedFlux = 1e-18F;
  if (sensor.shares_light()) sensor.rule.min_flux = std::max(sensor.rule.min_flux, kFaintestSharedFlux);
  if (sensor.type == SensorType::vector) {
    // Subtracted as the dark, the reference leaves a slope of exactly 0 where a value is bad or not finite.
    for (size_t at = 0; at < sensor.points.size(); ++at)
      sensor.dark[sensor.points[at]] = sensor.reference[at];
  }
  return sensor;
}

}  // namespace aortc
