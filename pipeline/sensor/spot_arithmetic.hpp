// The one list of centroiders, and the dispatch to their arithmetic, which the host and the device both
// compile: see docs/sensors.md.
#pragma once

#include "pipeline/sensor/brightest.hpp"
#include "pipeline/sensor/cog.hpp"
#include "pipeline/sensor/correlation.hpp"
#include "pipeline/sensor/matched_filter.hpp"

namespace aortc {

// Each has a `kDescriptor` and a `locate`. They are types, so that a kernel can inline them.
template <class... Each>
struct CentroiderList {};

using AllCentroiders = CentroiderList<Cog, WeightedCog, Brightest, Correlation, MatchedFilter>;

template <class Walker, class First, class... Rest>
AORTC_STAGE Spot locate_by_place(CentroiderList<First, Rest...> /*list*/, int place, const Walker& walker,
                                 const BoxInput& box, const SensorRule& rule, float level) {
  if constexpr (sizeof...(Rest) > 0) {
    if (place > 0) return locate_by_place(CentroiderList<Rest...>(), place - 1, walker, box, rule, level);
  }
  return First::locate(walker, box, rule, level);
}

// `level` is the box's own threshold.
template <class Walker>
AORTC_STAGE Spot locate_spot(const Walker& walker, const BoxInput& box, CentroidMethod method,
                             const SensorRule& rule, float level) {
  if (rule.peak_fraction > 0) {
    level = larger(level, rule.peak_fraction * walker.peak([=](int x, int y) { return box.pixel(x, y); }));
  }
  return locate_by_place(AllCentroiders(), static_cast<int>(method), walker, box, rule, level);
}

}  // namespace aortc
