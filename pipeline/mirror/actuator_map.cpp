#include "pipeline/mirror/actuator_map.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"
#include "config/settings.hpp"

namespace aortc {

ActuatorMap::ActuatorMap(const Settings& settings, const std::string& key)
    : settings_(settings), pixels_(static_cast<size_t>(settings.integer(key + ".actuators")), kNowhere) {
  if (!settings.has(key + ".map")) return;
  const auto is_image = [](const ArrayShape& shape) {
    const auto sides = as_image(shape);
    return sides && std::ranges::max(*sides) <= kMaxFrameSide;
  };
  const Array image =
      settings.array(key + ".map", {is_image, fmt::format("one image of at most {0} x {0}", kMaxFrameSide),
                                    kMaxFrameSide * kMaxFrameSide});
  const ArrayShape sides = as_image(image.shape).value_or(ArrayShape{1, 1});
  height_ = static_cast<uint32_t>(sides[0]);
  width_ = static_cast<uint32_t>(sides[1]);
  read_pixels(key + ".map", image);
}

void ActuatorMap::read_pixels(const std::string& key, const Array& image) {
  std::vector<uint32_t> actuator_at;
  try {
    actuator_at = actuator_of_each_cell(image, actuators());
  } catch (const InputError& error) {
    settings_.fail(key, error.what());
  }
  for (uint32_t pixel = 0; pixel < actuator_at.size(); ++pixel) {
    if (actuator_at[pixel] == kOutside) continue;
    if (std::exchange(pixels_[actuator_at[pixel]], pixel) == kNowhere) continue;
    settings_.fail(key, fmt::format("found {} at {}, expected each actuator only once", image.values[pixel],
                                    index_text(image.shape, pixel)));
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

WantedShape ActuatorMap::wanted_shape() const {
  if (!given())
    return one_of_shapes({{actuators()}},
                         fmt::format("one number or shape ({},): a value for each actuator", actuators()));
  return one_of_shapes(
      {{actuators()}, {height_, width_}, {size_t{height_} * width_}},
      fmt::format("one number, shape ({},) or the map's ({}, {})", actuators(), height_, width_));
}

std::vector<float> ActuatorMap::shape(const std::string& key, float absent) const {
  const Array array = settings_.array(key, wanted_shape());
  if (!settings_.holds_array(key) || shapes_match(array.shape, {actuators()}))
    return settings_.vector(key, actuators(), "actuator");
  return gather(key, array, absent);
}

std::vector<float> ActuatorMap::shapes(const std::string& key) const {
  const WantedShape wanted{
      .fits =
          [&](const ArrayShape& shape) {
            return stack_length(shape, {actuators()}) || (given() && stack_length(shape, {height_, width_}));
          },
      .text = fmt::format("(frames, {}){}", actuators(),
                          given() ? fmt::format(" or (frames, {}, {})", height_, width_) : ""),
      .is_stack = true};
  const Array array = settings_.array(key, wanted);
  const auto rows = stack_length(array.shape, {actuators()});
  if (!rows && settings_.holds_array(key)) return gather(key, array, 0);
  const Array matrix = settings_.matrix(key, rows.value_or(1), actuators(), "(frames, actuators)");
  return {matrix.values.begin(), matrix.values.end()};
}

std::vector<float> ActuatorMap::gather(std::string_view key, const Array& images, float absent) const {
  return settings_.gather(key, images, size_t{width_} * height_, pixels_, absent);
}

}  // namespace aortc
