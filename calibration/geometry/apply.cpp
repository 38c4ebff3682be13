#include "calibration/geometry/apply.hpp"

#include <spdlog/fmt/fmt.h>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc::calibration {
namespace {

// Compares the compiled sensors rather than the keys, so that a grid and a table of the same subapertures
// count as equal.
bool changes_geometry(const Settings& before, const std::string& sensor, const Values& geometry,
                      const std::vector<std::string>& stale) {
  Settings after = before;
  for (const std::string& key : stale) after.erase(key);
  for (const auto& [key, value] : geometry) after.set(key, value);
  return !compile_sensor(before, sensor, 0).same_shape(compile_sensor(after, sensor, 0));
}

// The keys that a new geometry invalidates. They include a matrix whose size still fits, because its columns
// would stand for other places in the pupil.
std::vector<std::string> tied_to_geometry(const Settings& settings, const std::string& sensor) {
  std::vector<std::string> keys;
  for (const char* own : {".reference", ".centroid.threshold", ".box_weights"}) {
    const std::string key = "sensors." + sensor + own;
    if (settings.has(key) && std::holds_alternative<Array>(settings.value(key))) keys.push_back(key);
  }
  for (const char* key :
       {"reconstructor.matrix", "reconstructor.modes_to_commands", "controller.pseudo_open_loop"}) {
    if (settings.has(key)) keys.emplace_back(key);
  }
  return keys;
}

}  // namespace

std::string apply_geometry(const LiveLoop& loop, const std::string& sensor, const Values& geometry) {
  const std::vector<std::string> stale = tied_to_geometry(loop.settings(), sensor);
  if (!changes_geometry(loop.settings(), sensor, geometry, stale))
    return fmt::format("{} has this geometry already", sensor);
  loop.set(geometry, {}, stale);
  if (stale.empty()) return fmt::format("applied to {}", sensor);
  return fmt::format("applied to {}; cleared what belonged to the old geometry: {}", sensor,
                     fmt::join(stale, ", "));
}

}  // namespace aortc::calibration
