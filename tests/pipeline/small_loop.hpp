// Settings for a small loop, which the pipeline's unit tests vary key by key.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc::test {

// Keys to set, or to erase where there is no value.
using Changes = std::vector<std::pair<std::string, std::optional<Value>>>;

inline Array zeros(size_t rows, size_t columns) {
  return Array::from({rows, columns}, std::vector<float>(rows * columns));
}

// A 12 x 8 frame with 3 x 2 boxes and three actuators within -1 to 1 and with no step limit, after `changes`.
inline Settings small_loop(const Changes& changes = {}) {
  const Changes usual{{"sensors.wfs.frame.width", 12.0},
                      {"sensors.wfs.frame.height", 8.0},
                      {"sensors.wfs.subapertures.grid", std::vector{3.0, 2.0}},
                      {"sensors.wfs.subapertures.pitch", 4.0},
                      {"sensors.wfs.subapertures.size", 4.0},
                      {"mirrors.dm.actuators", 3.0},
                      {"mirrors.dm.limits.min", -1.0},
                      {"mirrors.dm.limits.max", 1.0},
                      {"mirrors.dm.limits.step", std::string(kNone)}};
  Settings settings;
  settings.add_entry("sensors", "wfs");
  settings.add_entry("mirrors", "dm");
  for (const auto& [key, value] : usual) settings.set(key, *value);
  for (const auto& [key, value] : changes) value ? settings.set(key, *value) : settings.erase(key);
  return settings;
}

inline MirrorParameters small_mirror(const Changes& changes = {}) {
  return compile(small_loop(changes)).mirrors.at(0);
}

}  // namespace aortc::test
