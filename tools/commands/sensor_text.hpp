// Describes a sensor's processing in words, for `aortc check`.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// "0.5", or "0.5 to 2" where the values differ.
std::string range_text(std::span<const float> values);

// How a sensor's pixels become slopes, as pairs of label and text.
std::vector<std::pair<std::string, std::string>> sensor_text(const Settings& settings,
                                                             const SensorParameters& sensor);

}  // namespace aortc
