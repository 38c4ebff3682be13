// The centre of gravity of a box, plain or with a weight for each pixel.
#pragma once

#include "pipeline/sensor/box_input.hpp"

namespace aortc {

struct Centroider;
extern const Centroider kCog;
extern const Centroider kWeightedCog;

template <class Walker>
AORTC_STAGE Spot centre_of_gravity(const Walker& walker, const BoxInput& box, Threshold threshold) {
  return centre_of(walker.moments([=](int x, int y) { return box.weight(x, y, threshold); }));
}

template <class Walker>
AORTC_STAGE Spot weighted_centre_of_gravity(const Walker& walker, const BoxInput& box, Threshold threshold) {
  return centre_of(walker.moments(
      [=](int x, int y) { return box.weight(x, y, threshold) * box.image[y * box.width + x]; }));
}

}  // namespace aortc
