#include "pipeline/mirror/actuator_map.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

#include "config/settings.hpp"

namespace aortc {

ActuatorMap::ActuatorMap(const Settings& settings, const std::string& key)
    : settings_(settings), pixels_(static_cast<size_t>(settings.integer(key + ".actuators")), kNowhere) {
  if (!settings.has(key + ".map")) return;
  const Array image = settings.array(key + ".map");
  const size_t width = image.shape.back();
  const size_t height = image.shape.size() > 1 ? image.shape[image.shape.size() - 2] : 1;
  if (width * height != image.values.size() || std::max(width, height) > kMaxFrameSide) {
    settings.fail(key + ".map", fmt::format("found shape {}, expected one image of at most {} x {}",
                                            shape_text(image.shape), kMaxFrameSide, kMaxFrameSide));
  }
  width_ = static_cast<uint32_t>(width);
  height_ = static_cast<uint32_t>(height);
  read_pixels(key + ".map", image);
}

void ActuatorMap::read_pixels(const std::string& key, const Array& image) {
  const bool mask = std::ranges::all_of(image.values, [](float value) { return value == 0 || value == 1; });
  const auto ones = static_cast<size_t>(std::ranges::count(image.values, 1.0F));
  if (mask && ones != actuators()) {
    settings_.fail(key, fmt::format("found a mask with {} ones, expected one for each of the {} actuators",
                                    ones, actuators()));
  }
  if (std::ranges::max(image.values) <= 0)
    settings_.fail(key, "found no actuator, expected their numbers, from 1");
  size_t next = 0;
  for (uint32_t pixel = 0; pixel < image.values.size(); ++pixel) {
    const float number = image.values[pixel];
    if (number <= 0) continue;
    const auto refuse = [&](std::string_view expected) {
      settings_.fail(
          key, fmt::format("found {} at {}, expected {}", number, index_text(image.shape, pixel), expected));
    };
    if (number != std::floor(number) || number > static_cast<float>(actuators()))
      refuse(fmt::format("an actuator's number from 1 to {}", actuators()));
    uint32_t& place = pixels_[mask ? next++ : static_cast<size_t>(number) - 1];
    if (place != kNowhere) refuse("each actuator only once");
    place = pixel;
  }
}

std::vector<std::pair<uint32_t, uint32_t>> ActuatorMap::neighbours() const {
  std::vector<uint32_t> actuator_at(size_t{width_} * height_, kNowhere);
  for (uint32_t actuator = 0; actuator < actuators(); ++actuator) {
    if (pixels_[actuator] != kNowhere) actuator_at[pixels_[actuator]] = actuator;
  }
  std::vector<std::pair<uint32_t, uint32_t>> pairs;
  const auto pair_up = [&](size_t pixel, size_t other) {
    if (actuator_at[pixel] != kNowhere && actuator_at[other] != kNowhere)
      pairs.emplace_back(actuator_at[pixel], actuator_at[other]);
  };
  for (size_t pixel = 0; pixel < actuator_at.size(); ++pixel) {
    if ((pixel + 1) % width_ != 0) pair_up(pixel, pixel + 1);
    if (pixel + width_ < actuator_at.size()) pair_up(pixel, pixel + width_);
  }
  return pairs;
}

std::vector<float> ActuatorMap::shape(const std::string& key, float absent) const {
  const Array array = settings_.array(key);
  const bool vector = std::ranges::max(array.shape) == array.values.size() &&
                      (array.values.size() == 1 || array.values.size() == actuators());
  if (!given() || vector) return settings_.vector(key, actuators(), "actuator");
  if (array.shape.back() != width_ || array.values.size() != size_t{width_} * height_) {
    settings_.fail(key, fmt::format("found shape {}, expected one number, shape ({},) or the map's ({}, {})",
                                    shape_text(array.shape), actuators(), height_, width_));
  }
  return gather(array, absent);
}

std::vector<float> ActuatorMap::shapes(const std::string& key) const {
  const Array array = settings_.array(key);
  const size_t axes = array.shape.size();
  if (axes <= 2 && (array.shape.back() == actuators() || (axes == 1 && actuators() == 1)))
    return {array.values.begin(), array.values.end()};
  if (given() && axes >= 2 && axes <= 3 && array.shape[axes - 1] == width_ &&
      array.shape[axes - 2] == height_)
    return gather(array, 0);
  settings_.fail(key,
                 fmt::format("found shape {}, expected (frames, {}){}", shape_text(array.shape), actuators(),
                             given() ? fmt::format(" or (frames, {}, {})", height_, width_) : ""));
}

std::vector<float> ActuatorMap::gather(const Array& images, float absent) const {
  std::vector<float> values;
  for (size_t first = 0; first < images.values.size(); first += size_t{width_} * height_) {
    for (const uint32_t pixel : pixels_)
      values.push_back(pixel == kNowhere ? absent : images.values[first + pixel]);
  }
  return values;
}

}  // namespace aortc
