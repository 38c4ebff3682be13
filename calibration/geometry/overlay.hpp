// PNG pictures of what was found, over the frame. Row 0 is at the top. Each returns the file's bytes.
#pragma once

#include <string>

#include "calibration/geometry/boxes.hpp"
#include "calibration/geometry/pupils.hpp"

namespace aortc::calibration {

std::string overlay_png(const Image& image, const FoundBoxes& found);
std::string overlay_png(const Image& image, const FoundPupils& found);

}  // namespace aortc::calibration
