// The centre of gravity of a box's few brightest pixels, which are selected by raising its threshold.
#pragma once

#include <cstring>

#include "pipeline/sensor/cog.hpp"

namespace aortc {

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

struct Brightest {
  static const Centroider kDescriptor;

  template <class Walker>
  AORTC_STAGE static Spot locate(const Walker& walker, const BoxInput& box, const SensorRule& rule,
                                 float level) {
    return Cog::locate(walker, box, rule, larger(level, brightest_after(walker, box, rule.brightest_pixels)));
  }
};

}  // namespace aortc
