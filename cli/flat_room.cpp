#include "cli/flat_room.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

bool has_room_around(double flat, double min, double max) {
  constexpr double kLeastShareOfStroke = 0.01;  // half of the poke with which a calibration begins
  return max > min && std::min(max - flat, flat - min) >= kLeastShareOfStroke * (max - min);
}

void require_room_around_flat(const Settings& settings) {
  for (const MirrorParameters& mirror : compile_mirrors(settings)) {
    bool has_room = false;
    for (size_t at = 0; at < mirror.actuators; ++at)
      has_room = has_room || has_room_around(mirror.offset[at], mirror.min[at], mirror.max[at]);
    if (has_room) continue;
    throw InputError("", "mirrors." + mirror.name + ".offset",
                     "found the flat shape at a limit, expected it well between the limits, since the mirror "
                     "must move both ways");
  }
}

}  // namespace aortc
