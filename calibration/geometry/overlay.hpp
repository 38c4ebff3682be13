// Draws the subapertures or pupils that were found over the frame, with row 0 at the top. Each function
// returns the bytes of a PNG file, which begins with the comment.
#pragma once

#include <string>

#include "calibration/geometry/boxes.hpp"
#include "calibration/geometry/pupils.hpp"

namespace aortc::calibration {

std::string overlay_png(const Image& image, const FoundBoxes& found, std::string comment);
std::string overlay_png(const Image& image, const FoundPupils& found, std::string comment);

}  // namespace aortc::calibration
