// Reads and checks where a sensor measures: its boxes, its pupils, its valid pixels and the camera's pixel
// order.
#pragma once

#include <string>
#include <vector>

#include "pipeline/sensor/sensor_parameters.hpp"

namespace aortc {

// The boxes in use under `key` ("sensors.wfs.subapertures"), from a grid or a table, all inside the frame.
std::vector<Box> resolve_boxes(const Settings& settings, const std::string& key, const FrameFormat& frame);

// These take the sensor's key ("sensors.wfs"), and fill in the fields of SensorParameters of the same names.
void resolve_pupils_and_points(const Settings& settings, const std::string& key, SensorParameters& sensor);
std::vector<uint32_t> resolve_points(const Settings& settings, const std::string& key,
                                     const FrameFormat& frame);
std::vector<uint32_t> resolve_pixel_order(const Settings& settings, const std::string& key,
                                          const FrameFormat& frame);

}  // namespace aortc
