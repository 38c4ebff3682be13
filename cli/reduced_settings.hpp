// A configuration with the parts left out that a tool cannot use.
#pragma once

#include "cli/command_line.hpp"

namespace aortc {

// Prepares settings for frames that come from no camera: drops the sensors' pairing keys and the mirrors'
// park positions, and starts the loop closed.
void configure_offline_closed_loop(Settings& settings);

// Loads the configuration without the reconstructor, the controller, the offloads and these keys of each
// sensor (such as ".dark"), because calibration may not have written their files yet. Throws InputError.
Settings load_uncalibrated(const ConfigArguments& config, std::initializer_list<const char*> sensor_keys);

}  // namespace aortc
