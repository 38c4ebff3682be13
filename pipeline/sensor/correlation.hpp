// Locates a spot or an extended scene at the peak of a box's correlation with a reference image.
#pragma once

#include "pipeline/sensor/box_input.hpp"

namespace aortc {

struct Centroider;

// The top of the parabola through three values one pixel apart, from the middle one.
AORTC_STAGE float parabola_top(float before, float middle, float after) {
  const float bend = (middle - before) + (middle - after);
  const float top = quotient(0.5F * (after - before), bend);
  return chosen(bend > 0, chosen(fabsf(top) <= 0.5F, top, copysignf(0.5F, top)), 0);
}

template <class Walker>
AORTC_STAGE Spot correlation_peak(const Walker& walker, const BoxInput& box, Threshold threshold,
                                  int search_px) {
  // Shifts are smaller than the box, and the repeats of the image make them wrap around.
  const auto start = [](int shift, int extent) { return (extent & (-shift >> 31)) - shift; };
  const auto correlation = [&](int shift_x, int shift_y) {
    const int pitch = 2 * box.width;
    const float* image = box.image + start(shift_y, box.height) * pitch + start(shift_x, box.width);
    return walker.sum([=](int x, int y) { return box.weight(x, y, threshold) * image[y * pitch + x]; });
  };
  float best = 0;
  int best_x = 0;
  int best_y = 0;
  for (int shift_y = -search_px; shift_y <= search_px; ++shift_y) {
    for (int shift_x = -search_px; shift_x <= search_px; ++shift_x) {
      const float value = correlation(shift_x, shift_y);
      const bool better = value > best;
      best = chosen(better, value, best);
      best_x += static_cast<int>(better) * (shift_x - best_x);
      best_y += static_cast<int>(better) * (shift_y - best_y);
    }
  }
  const float left = correlation(best_x - 1, best_y);
  const float right = correlation(best_x + 1, best_y);
  const float below = correlation(best_x, best_y - 1);
  const float above = correlation(best_x, best_y + 1);
  const float flux = walker.sum([=](int x, int y) { return box.weight(x, y, threshold); });
  // In a uniform box, such as a saturated one, the peak is only rounding. NaN makes the slopes 0.
  constexpr float kLeastContrast = 1e-5F;
  const bool found = best > kLeastContrast * flux;
  return {flux, chosen(found, static_cast<float>(best_x) + parabola_top(left, best, right), NAN),
          chosen(found, static_cast<float>(best_y) + parabola_top(below, best, above), NAN)};
}

struct Correlation {
  static const Centroider kDescriptor;

  template <class Walker>
  AORTC_STAGE static Spot locate(const Walker& walker, const BoxInput& box, const SensorRule& rule,
                                 float level) {
    return correlation_peak(walker, box, threshold_at(level, rule), rule.search_px);
  }
};

}  // namespace aortc
