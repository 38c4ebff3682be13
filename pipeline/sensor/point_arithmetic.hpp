// The sensors that measure at listed pixels, written once for the host and the device: see docs/sensors.md.
#pragma once

#include "pipeline/common/arithmetic.hpp"

namespace aortc {

struct PointInput {
  SensorType type;
  bool per_pixel;
  const float* pixels;  // calibrated
  const uint32_t* points;
  uint32_t count;
  uint32_t corners[4];  // of a pyramid's pupils

  // The one flux is made from the sum of light_at over the points.
  AORTC_STAGE bool shares_light() const { return aortc::shares_light(type, per_pixel); }

  // The light and its differences, before any division.
  AORTC_STAGE Spot quadrants_at(uint32_t point) const {
    const float* pixel = pixels + points[point];
    const float a = pixel[corners[0]];
    const float b = pixel[corners[1]];
    const float c = pixel[corners[2]];
    const float d = pixel[corners[3]];
    return {(a + b) + (c + d), (b + d) - (a + c), (c + d) - (a + b)};
  }

  AORTC_STAGE float light_at(uint32_t point) const {
    return type == SensorType::pyramid ? quadrants_at(point).flux : pixels[points[point]];
  }

  // What the slopes of a point are before the division and the reference. Only a pyramid has a `y`.
  AORTC_STAGE Spot signal_at(uint32_t point) const {
    return type == SensorType::pyramid ? quadrants_at(point) : Spot{0, light_at(point), 0};
  }

  // A vector has no light, and reports 1 so that it counts as lit.
  AORTC_STAGE float shared_flux(float total_light) const {
    if (type == SensorType::vector) return 1;
    return type == SensorType::pyramid ? quotient(total_light, static_cast<float>(count)) : total_light;
  }
};

// Writes the slopes of one point, and the flux if it is the point's own or this is point 0. Says whether it
// wrote a flux that is lit. A sensor that is not `present` has no flux.
AORTC_STAGE bool store_point(const PointInput& input, uint32_t point, float shared_flux, bool present,
                             float min_flux, const SlopeTarget& target) {
  const bool pyramid = input.type == SensorType::pyramid;
  const Spot signal = input.signal_at(point);
  const float flux = !present ? 0.0F : input.per_pixel ? signal.flux : shared_flux;
  const bool lit = is_lit(flux, min_flux);
  if (pyramid) {
    store_slopes({flux, quotient(signal.x, flux), quotient(signal.y, flux)}, lit, 1, point, target);
  } else {
    const uint32_t at = target.layout.first_x + point;
    // A vector's reference has been subtracted as its dark.
    const float slope =
        input.type == SensorType::vector ? signal.x : quotient(signal.x, flux) - target.reference[at];
    target.slopes[at] = chosen(lit, finite_or_zero(slope), 0);
  }
  const bool reports = input.per_pixel || point == 0;
  if (reports) target.flux[point] = finite_or_zero(flux);
  return reports && lit;
}

// A row of matrix @ slopes for a sensor that shares its light, from matrix @ signals and matrix @ reference.
// The signals can thus be multiplied during the readout. `lit_flux` is 0 for a sensor that is dark or absent.
AORTC_STAGE float divided_product(float signal_product, float lit_flux, float reference_product) {
  return chosen(lit_flux > 0, quotient(signal_product, lit_flux) - reference_product, 0);
}

}  // namespace aortc
