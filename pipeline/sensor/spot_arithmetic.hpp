// The Shack-Hartmann methods, written once for the host and the device: see docs/sensors.md.
//
// An engine supplies a Walker, which visits one box in a fixed order. For a term(x, y) it has
//   moments(term), sum(term)  the BoxSums, or only their flux
//   peak(term)                the largest term, or 0 if that is larger
// On the device, boxes share a warp, so how often the Walker is called never depends on a box or its pixels.
#pragma once

#include <cstring>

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

// The brightest pixel after the first `count`, or 0 if that is negative. Positive floats sort as their bits
// do, so it is found a bit at a time, in the same time for any pixels.
template <class Walker>
AORTC_STAGE float brightest_after(const Walker& walker, const BoxInput& box, int count) {
  float level = 0;
  for (uint32_t bit = 1U << 30; bit != 0; bit >>= 1) {
    uint32_t trial_bits = 0;
    memcpy(&trial_bits, &level, sizeof level);
    trial_bits |= bit;
    float trial = 0;
    memcpy(&trial, &trial_bits, sizeof trial);
    const float reaching = walker.sum([=](int x, int y) { return box.pixel(x, y) >= trial ? 1.0F : 0.0F; });
    const bool enough = reaching > static_cast<float>(count);
    level = chosen(enough, trial, level);
  }
  return level;
}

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

template <class Walker>
AORTC_STAGE Spot filtered_spot(const Walker& walker, const BoxInput& box, Threshold threshold) {
  const auto filtered = [&](const float* filter) {
    return walker.sum([=](int x, int y) { return box.weight(x, y, threshold) * filter[y * box.width + x]; });
  };
  const float flux = walker.sum([=](int x, int y) { return box.weight(x, y, threshold); });
  return centre_of({flux, filtered(box.image), filtered(box.image + box.width * box.height)});
}

// `level` is the box's own threshold.
template <class Walker>
AORTC_STAGE Spot locate_spot(const Walker& walker, const BoxInput& box, CentroidMethod method,
                             const SensorRule& rule, float level) {
  if (rule.peak_fraction > 0) {
    level = larger(level, rule.peak_fraction * walker.peak([=](int x, int y) { return box.pixel(x, y); }));
  }
  if (method == CentroidMethod::brightest)
    level = larger(level, brightest_after(walker, box, rule.brightest_pixels));
  const Threshold threshold = threshold_at(level, rule);

  if (method == CentroidMethod::correlation) return correlation_peak(walker, box, threshold, rule.search_px);
  if (method == CentroidMethod::matched_filter) return filtered_spot(walker, box, threshold);
  if (method == CentroidMethod::weighted_cog) {
    return centre_of(walker.moments(
        [=](int x, int y) { return box.weight(x, y, threshold) * box.image[y * box.width + x]; }));
  }
  return centre_of(walker.moments([=](int x, int y) { return box.weight(x, y, threshold); }));
}

}  // namespace aortc
