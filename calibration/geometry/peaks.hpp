// Finds the local maxima in a frame that may be Shack-Hartmann spots.
#pragma once

#include "calibration/geometry/image.hpp"

namespace aortc::calibration {

struct Peak {
  Point at;
  double height;  // above its surroundings
};

// The maxima of a difference of Gaussians, which ignores a smooth background. The highest comes first.
std::vector<Peak> find_peaks(const Image& image, double sigma_px);

// Keeps the peaks that are high enough to be spots, rather than noise or side lobes.
std::vector<Peak> strong_peaks(std::vector<Peak> peaks);

}  // namespace aortc::calibration
