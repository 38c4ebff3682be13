// A configuration with the parts left out that a tool cannot use.
#pragma once

#include "cli/command_line.hpp"

namespace aortc {

// For frames that come from no camera: the sensors are in step, and the loop is closed from the offset on.
void close_without_instrument(Settings& settings);

// Without the reconstructor, the controller, the offloads and these keys of each sensor, such as ".dark",
// whose files calibration may have yet to write. Throws InputError.
Settings load_uncalibrated(const ConfigArguments& config, std::initializer_list<const char*> sensor_keys);

}  // namespace aortc
