// Finds the four pupil images of a pyramid sensor in a frame, by fitting a circle to the rim of each.
#pragma once

#include <array>

#include "calibration/geometry/image.hpp"

namespace aortc::calibration {

struct Disc {
  Point centre;
  double radius_px = 0;
};

// A, B, C and D: low x and low y, high x and low y, and so on.
using Discs = std::array<Disc, 4>;

inline constexpr int kSmallestPupilPx = 8;

// The pupils may touch each other. Throws NoPattern.
Discs find_discs(const Image& image, double background);

}  // namespace aortc::calibration
