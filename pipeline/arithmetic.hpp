// The arithmetic of each stage, written once for the host and the device: see docs/arithmetic.md.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define AORTC_STAGE __host__ __device__ __forceinline__
#else
#define AORTC_STAGE [[gnu::always_inline]] inline
#endif

namespace aortc {

struct alignas(8) Box {
  uint16_t x0, y0, width, height;
  bool operator==(const Box&) const = default;
};

struct CentroidRule {
  float threshold;
  float subtracted;  // from pixels above the threshold: the threshold itself, or 0
  float min_flux;
};

// Where a sensor's slopes lie in the joined vector.
struct SlopeLayout {
  uint32_t first_x, first_y, stride;
  bool operator==(const SlopeLayout&) const = default;
};

// Moments are taken about the middle of the box, where float32 loses least.
struct BoxSums {
  float flux, x_moment, y_moment;
};

AORTC_STAGE bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }
AORTC_STAGE float finite_or_zero(float value) { return is_finite(value) ? value : 0.0F; }

AORTC_STAGE float calibrated_pixel(float raw, float dark, float flat) {
  return finite_or_zero((raw - dark) * flat);
}

AORTC_STAGE float pixel_weight(float pixel, const CentroidRule& rule) {
  return pixel > rule.threshold ? pixel - rule.subtracted : 0.0F;
}

AORTC_STAGE float from_middle(int index, int extent) {
  return static_cast<float>(index) - 0.5F * static_cast<float>(extent - 1);
}

// Writes the two slopes of box number `box`, and says whether it is lit.
AORTC_STAGE bool store_slopes(const BoxSums& sums, const CentroidRule& rule, const SlopeLayout& layout,
                              uint32_t box, const float* reference, float* slopes) {
  const bool lit = sums.flux > rule.min_flux && is_finite(sums.flux);
  const uint32_t x = layout.first_x + box * layout.stride;
  const uint32_t y = layout.first_y + box * layout.stride;
  const float x_slope = finite_or_zero(sums.x_moment / sums.flux - reference[x]);
  const float y_slope = finite_or_zero(sums.y_moment / sums.flux - reference[y]);
  slopes[x] = lit ? x_slope : 0.0F;
  slopes[y] = lit ? y_slope : 0.0F;
  return lit;
}

// A non-finite product gives a non-finite correction at any gain, which is how the host sees it.
AORTC_STAGE float command_stage(float carry, float gain, float product) { return carry - gain * product; }

}  // namespace aortc
