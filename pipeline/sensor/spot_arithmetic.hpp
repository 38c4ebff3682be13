// The one dispatch to the centroiders' arithmetic, which the host and the device both compile: see
// docs/sensors.md.
#pragma once

#include "pipeline/sensor/brightest.hpp"
#include "pipeline/sensor/cog.hpp"
#include "pipeline/sensor/correlation.hpp"
#include "pipeline/sensor/matched_filter.hpp"

namespace aortc {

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
  if (method == CentroidMethod::weighted_cog) return weighted_centre_of_gravity(walker, box, threshold);
  return centre_of_gravity(walker, box, threshold);
}

}  // namespace aortc
