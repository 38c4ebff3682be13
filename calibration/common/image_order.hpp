#pragma once

#include "config/settings.hpp"

namespace aortc::calibration {

// A frame as the camera sent it, in the order and shape of the sensor's image.
Array in_image_order(const Settings& settings, const std::string& sensor, const Array& frame);

}  // namespace aortc::calibration
