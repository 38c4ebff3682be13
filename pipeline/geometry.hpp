#pragma once

#include <string>
#include <vector>

#include "pipeline/parameters.hpp"

namespace aortc {

// The boxes in use under `key` ("sensors.wfs.subapertures"), from a grid or a table, all inside the frame.
std::vector<Box> resolve_boxes(const Settings& settings, const std::string& key, const FrameFormat& frame);

}  // namespace aortc
