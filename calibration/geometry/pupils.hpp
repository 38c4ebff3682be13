// Finds a pyramid sensor's geometry in a frame: the square around each pupil, and the mask of valid pixels.
#pragma once

#include "calibration/geometry/discs.hpp"

namespace aortc::calibration {

struct FoundPupils {
  double diameter_px() const;
  size_t valid_pixels() const { return std::ranges::count(valid.values, 1.0F); }

  Discs discs;
  std::array<int, 4> x0{}, y0{};  // the corners of the squares
  Image valid{0, 0};              // a square of ones and zeros
};

// A pixel is valid if it is inside the rim and its mean over the four pupils is at least `min_light` of the
// median. Takes a normalised image, and throws NoPattern.
FoundPupils find_pupils(const Image& image, double min_light);

}  // namespace aortc::calibration
