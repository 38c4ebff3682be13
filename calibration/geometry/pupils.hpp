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

// A pixel is valid inside the rim, where the four pupils together have `min_light` of their median. Takes a
// normalised image, and throws NoPattern.
FoundPupils find_pupils(const Image& image, double min_light);

}  // namespace aortc::calibration
