// Compiles a Shack-Hartmann sensor's thresholds and box weights, and has its centroider compile its own keys.
#pragma once

#include <string>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// Reads the method and its values for a Shack-Hartmann sensor whose frame and boxes are known. `key` is the
// sensor's ("sensors.wfs"). Throws InputError.
void add_centroid_parameters(const Settings& settings, const std::string& key, SensorParameters& sensor);

}  // namespace aortc
