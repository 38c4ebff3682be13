// Reorders a frame from the order in which the camera sends its pixels into the sensor's 2-D image.
#pragma once

#include "config/settings.hpp"

namespace aortc::calibration {

Array in_image_order(const Settings& settings, const std::string& sensor, const Array& frame);

}  // namespace aortc::calibration
