#include "pipeline/mirror/drive_counts.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>

#include "config/settings.hpp"

namespace aortc {
namespace {

// A limit of 0.1 is held as the float32 below it, and still means 100 counts at a scale of 1000.
double whole_counts_up_to(float limit, double scale, double zero) {
  const double spacing = (double{std::nextafter(limit, FLT_MAX)} - limit) * scale;
  return std::floor(limit * scale + zero + (spacing < 0.01 ? 0.999 * spacing : 0));
}

// Values that are under a whole number of counts apart are no further apart once rounded.
float narrowed_difference(const Settings& settings, const std::string& key, float limit, double scale) {
  if (std::isinf(limit)) return limit;
  const double counts = whole_counts_up_to(limit, scale, 0);
  if (counts < 1)
    settings.fail(
        key, fmt::format("found {:.7g}, expected at least one count, which is {:.7g}", limit, 1 / scale));
  return std::min(limit, to_float32((counts - 1e-5) / scale, Rounding::down));
}

}  // namespace

void add_drive_counts(const Settings& settings, const std::string& key, MirrorParameters& mirror) {
  WireFormat& wire = mirror.wire;
  wire.dtype = data_type_named(settings.text(key + ".counts.dtype")).value();
  wire.scale = settings.number(key + ".counts.scale");
  wire.zero = settings.number(key + ".counts.zero");
  double type_min = 0;
  double type_max = 0;
  with_value_type(wire.dtype, [&]<class Type>(Type) {
    type_min = static_cast<double>(std::numeric_limits<Type>::lowest());
    type_max = static_cast<double>(std::numeric_limits<Type>::max());
  });

  constexpr double kRoundsBack = 0.49;
  for (size_t at = 0; at < mirror.actuators; ++at) {
    const double lowest = -whole_counts_up_to(-mirror.min[at], wire.scale, -wire.zero);
    const double highest = whole_counts_up_to(mirror.max[at], wire.scale, wire.zero);
    mirror.min[at] =
        std::max(mirror.min[at], to_float32((lowest - kRoundsBack - wire.zero) / wire.scale, Rounding::up));
    mirror.max[at] = std::min(mirror.max[at],
                              to_float32((highest + kRoundsBack - wire.zero) / wire.scale, Rounding::down));
    if (lowest < type_min || highest > type_max || lowest > highest || mirror.min[at] > mirror.max[at]) {
      settings.fail(key + ".limits",
                    fmt::format("found counts from {} to {} at actuator {} under {}.counts, expected at "
                                "least one, and all within the {} to {} of {}",
                                lowest + 0.0, highest, at, key, type_min, type_max, name_of(wire.dtype)));
    }
    mirror.step[at] = narrowed_difference(settings, key + ".limits.step", mirror.step[at], wire.scale);
  }
  if (!mirror.neighbour.pairs.empty()) {
    mirror.neighbour.largest =
        narrowed_difference(settings, key + ".limits.neighbour", mirror.neighbour.largest, wire.scale);
  }
}

}  // namespace aortc
