// What every centroider's arithmetic is given, on the host and on the device: one box's pixels, and a Walker.
//
// An engine supplies a Walker, which visits one box in a fixed order. For a term(x, y) it has
//   moments(term), sum(term)  the BoxSums, or only their flux
//   peak(term)                the largest term, or 0 if that is larger
// On the device, boxes share a warp, so how often the Walker is called never depends on a box or its pixels.
#pragma once

#include "pipeline/common/arithmetic.hpp"

namespace aortc {

struct BoxInput {
  const float* pixels;  // calibrated, from the box's corner
  int pitch, width, height;
  // Row by row, in the box's own size: the weights, or the x filter and then the y filter. For correlation,
  // the image without its mean, scaled to within 1 and repeated twice across and twice down.
  const float* image;

  AORTC_STAGE float pixel(int x, int y) const { return pixels[y * pitch + x]; }
  AORTC_STAGE float weight(int x, int y, Threshold threshold) const {
    return pixel_weight(pixel(x, y), threshold);
  }
};

}  // namespace aortc
