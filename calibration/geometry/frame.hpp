// Gets the dark-subtracted frame that `calibrate geometry` searches, from a file or from the camera. Bad
// input throws InputError.
#pragma once

#include "calibration/geometry/image.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration {

// An image, or the mean of a cube. `dark_file` may be empty.
Image frame_from_file(const std::string& file, const std::string& dark_file);

// The mean of the camera's frames, in image order. Without `dark_file` the dark is the daemon's.
Image frame_from_camera(const LiveLoop& loop, const std::string& sensor, int64_t frames,
                        const std::string& dark_file);

}  // namespace aortc::calibration
