// The centre of gravity of a box, plain or with a weight for each pixel.
#pragma once

#include "pipeline/sensor/box_input.hpp"

namespace aortc {

struct Centroider;

struct Cog {
  static const Centroider kDescriptor;

  template <class Walker>
  AORTC_STAGE static Spot locate(const Walker& walker, const BoxInput& box, const SensorRule& rule,
                                 float level) {
    const Threshold threshold = threshold_at(level, rule);
    return centre_of(walker.moments([=](int x, int y) { return box.weight(x, y, threshold); }));
  }
};

struct WeightedCog {
  static const Centroider kDescriptor;

  template <class Walker>
  AORTC_STAGE static Spot locate(const Walker& walker, const BoxInput& box, const SensorRule& rule,
                                 float level) {
    const Threshold threshold = threshold_at(level, rule);
    return centre_of(walker.moments(
        [=](int x, int y) { return box.weight(x, y, threshold) * box.image[y * box.width + x]; }));
  }
};

}  // namespace aortc
