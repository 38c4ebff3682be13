// Measures each slope as the product of a box's pixels with a filter, divided by the box's flux.
#pragma once

#include "pipeline/sensor/box_input.hpp"

namespace aortc {

struct Centroider;

struct MatchedFilter {
  static const Centroider kDescriptor;

  template <class Walker>
  AORTC_STAGE static Spot locate(const Walker& walker, const BoxInput& box, const SensorRule& rule,
                                 float level) {
    const Threshold threshold = threshold_at(level, rule);
    const auto filtered = [&](const float* filter) {
      return walker.sum(
          [=](int x, int y) { return box.weight(x, y, threshold) * filter[y * box.width + x]; });
    };
    const float flux = walker.sum([=](int x, int y) { return box.weight(x, y, threshold); });
    return centre_of({flux, filtered(box.image), filtered(box.image + box.width * box.height)});
  }
};

}  // namespace aortc
