#pragma once

#include "calibration/geometry/image.hpp"

namespace aortc::calibration {

struct Peak {
  Point at;
  double height;  // above its surroundings
};

// The maxima of a difference of Gaussians, which ignores a smooth background. The highest comes first.
std::vector<Peak> find_peaks(const Image& image, double sigma_px);

// Those that may be spots, rather than noise or side lobes.
std::vector<Peak> strong_peaks(std::vector<Peak> peaks);

}  // namespace aortc::calibration
