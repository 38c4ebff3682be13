// The arithmetic of each stage, written once for the host and the device: see docs/sensors.md.
#pragma once

#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstring>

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

enum class SensorType : uint8_t { shack_hartmann, pyramid, intensities, vector };

// Whether all of a sensor's slopes are divided by one flux.
AORTC_STAGE bool shares_light(SensorType type, bool per_pixel) {
  return type == SensorType::intensities || (type == SensorType::pyramid && !per_pixel);
}

// A place in AllCentroiders. The first has a name, for the engines' fast paths.
enum class CentroidMethod : uint8_t { cog };

// The numbers of a sensor that may change while the loop runs.
struct alignas(16) SensorRule {
  float min_flux;
  float peak_fraction;
  float subtracted_share;  // of the threshold, from the pixels above it: 1 or 0
  int32_t brightest_pixels;
  int32_t search_px;
  int32_t padding[3];  // named, so that no undefined bytes are uploaded
};

struct alignas(8) BoxRule {
  float threshold, slope_weight;
};

struct Threshold {
  float level, subtracted;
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

// What a box or a pixel of a pyramid measures, before the reference.
struct Spot {
  float flux, x, y;
};

// Where a sensor's results go. `flux` points at this sensor's part; the others are the joined vectors.
struct SlopeTarget {
  SlopeLayout layout;
  const float* reference;
  float *slopes, *flux;
};

// Selects without a branch. Compilers turn `?:` into a branch around a costly value, and the time would then
// depend on the pixels.
AORTC_STAGE float chosen(bool first, float one, float another) {
#ifdef __CUDA_ARCH__
  float result = 0;
  asm("{ .reg .pred p; setp.ne.u32 p, %3, 0; selp.f32 %0, %1, %2, p; }"
      : "=f"(result)
      : "f"(one), "f"(another), "r"(static_cast<uint32_t>(first)));
  return result;
#else
  uint32_t bits[2];
  memcpy(&bits[0], &one, sizeof one);
  memcpy(&bits[1], &another, sizeof another);
  const uint32_t mask = 0U - static_cast<uint32_t>(first);
  const uint32_t result = (bits[0] & mask) | (bits[1] & ~mask);
  memcpy(&one, &result, sizeof one);
  return one;
#endif
}

// The device's division has no branch, and may be off by two roundings. A second division, of the remainder,
// corrects that.
AORTC_STAGE float quotient(float dividend, float divisor) {
#ifdef __CUDA_ARCH__
  const float rough = dividend / divisor;
  return rough + fmaf(-rough, divisor, dividend) / divisor;
#else
  return dividend / divisor;
#endif
}

AORTC_STAGE float larger(float one, float another) { return chosen(another > one, another, one); }

AORTC_STAGE bool is_finite(float value) { return fabsf(value) <= FLT_MAX; }
AORTC_STAGE float finite_or_zero(float value) { return chosen(is_finite(value), value, 0); }

AORTC_STAGE float calibrated_pixel(float raw, float dark, float flat) {
  return finite_or_zero((raw - dark) * flat);
}

AORTC_STAGE Threshold threshold_at(float level, const SensorRule& rule) {
  return {level, level * rule.subtracted_share};
}

AORTC_STAGE float pixel_weight(float pixel, Threshold threshold) {
  return pixel > threshold.level ? pixel - threshold.subtracted : 0.0F;
}

AORTC_STAGE uint32_t corner_of(Box box, uint32_t frame_width) { return box.y0 * frame_width + box.x0; }

AORTC_STAGE float from_middle(int index, int extent) {
  return static_cast<float>(index) - 0.5F * static_cast<float>(extent - 1);
}

AORTC_STAGE Spot centre_of(const BoxSums& sums) {
  return {sums.flux, quotient(sums.x_moment, sums.flux), quotient(sums.y_moment, sums.flux)};
}

AORTC_STAGE bool is_lit(float flux, float min_flux) { return finite_or_zero(flux) > min_flux; }

// Writes pair number `pair` of the sensor's slopes.
AORTC_STAGE void store_slopes(const Spot& spot, bool lit, float weight, uint32_t pair,
                              const SlopeTarget& target) {
  const uint32_t x = target.layout.first_x + pair * target.layout.stride;
  const uint32_t y = target.layout.first_y + pair * target.layout.stride;
  const float x_slope = finite_or_zero(weight * (spot.x - target.reference[x]));
  const float y_slope = finite_or_zero(weight * (spot.y - target.reference[y]));
  target.slopes[x] = chosen(lit, x_slope, 0);
  target.slopes[y] = chosen(lit, y_slope, 0);
}

// Writes a pair of slopes and its own flux, and says whether that is lit.
AORTC_STAGE bool store_spot(const Spot& spot, float min_flux, float weight, uint32_t pair,
                            const SlopeTarget& target) {
  const bool lit = is_lit(spot.flux, min_flux);
  store_slopes(spot, lit, weight, pair, target);
  target.flux[pair] = finite_or_zero(spot.flux);
  return lit;
}

// A non-finite product gives a non-finite correction at any gain and limit, which is how the host sees it.
AORTC_STAGE float command_stage(float carry, float gain, float product, float limit) {
  const float value = carry - gain * product;
  return chosen(fabsf(finite_or_zero(value)) > limit, copysignf(limit, value), value);
}

}  // namespace aortc
