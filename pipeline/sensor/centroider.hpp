// The descriptor of a Shack-Hartmann centroid method, and the list of them. Code outside pipeline/ asks a
// descriptor what it needs to know, and never compares its name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// A plausible value for one of a centroider's keys.
struct ExampleSetting {
  // Gives a pixel's value from its distance to the middle of its box.
  using Picture = float (*)(float x_px, float y_px);

  const char* key;  // within the sensor's `centroid`
  std::variant<double, Picture> value;
};

// A function is null where the method has nothing to add.
struct Centroider {
  // Selects its arithmetic in locate_spot.
  CentroidMethod method() const;

  std::string_view name;  // one of the choices of `centroid.method`
  // Turns its own keys below `key` ("sensors.wfs.centroid") into data, for a sensor that has boxes. Throws
  // InputError.
  void (*compile)(const Settings& settings, const std::string& key, SensorParameters& sensor) = nullptr;
  // What `aortc check` prints after the name.
  std::string (*details)(const SensorRule& rule) = nullptr;
  // The values with which `aortc bench --inputs` times it.
  std::vector<ExampleSetting> (*example)(uint32_t smallest_side_px) = nullptr;
  // Whether measuring its boxes takes a GPU longer than fetching them, so that it needs more multiprocessors.
  bool costly = false;
};

std::span<const Centroider* const> centroiders();

// `name` must be one of the choices of `centroid.method`.
const Centroider& centroider_named(std::string_view name);

}  // namespace aortc
