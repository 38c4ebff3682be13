#include "client/driver/command_limits.hpp"

#include <cmath>

#include "pipeline/mirror/actuator_map.hpp"

namespace aortc::driver {
namespace {

std::vector<double> as_sent(const WireFormat& wire, std::span<const float> shape) {
  std::vector<std::byte> scratch(wire.bytes());
  const std::byte* sent = wire.encode(shape, scratch).data();
  std::vector<double> values(wire.values());
  with_value_type(wire.dtype, [&]<class Type>(Type) {
    std::copy_n(reinterpret_cast<const Type*>(sent), values.size(), values.begin());
  });
  return values;
}

}  // namespace

// A pixel of an image that has no actuator gets the limits 0 to 0.
CommandLimits limits_as_sent(const MirrorParameters& mirror) {
  const WireFormat& wire = mirror.wire;
  CommandLimits limits{.min = as_sent(wire, mirror.min),
                       .max = as_sent(wire, mirror.max),
                       .step = std::vector<double>(wire.values(), INFINITY)};
  for (size_t at = 0; at < mirror.actuators; ++at) {
    const size_t place = wire.pixels.empty() ? at : wire.pixels[at];
    if (place == ActuatorMap::kNowhere) continue;
    // The daemon's step lies just under a whole number of counts.
    limits.step[place] = wire.counts() ? std::ceil(mirror.step[at] * wire.scale) : mirror.step[at];
  }
  return limits;
}

}  // namespace aortc::driver
