// Finds the subapertures (boxes) of a Shack-Hartmann sensor from the spots in a frame.
#pragma once

#include "calibration/geometry/lattice.hpp"

namespace aortc::calibration {

struct Window {
  int x0, y0, width, height;
};

struct FoundBoxes {
  Lattice lattice;
  double scatter_px = 0;
  int side_px = 0;
  std::vector<Window> boxes;    // row by row
  size_t trimmed = 0;           // of those, how many the frame's edge made smaller
  std::vector<Point> left_out;  // spots that are faint, far from a node, or cut by the frame's edge
};

// A box for each spot that has `min_light` of the median spot's flux. Takes a normalised image, and throws
// NoPattern.
FoundBoxes find_boxes(const Image& image, double min_light);

}  // namespace aortc::calibration
