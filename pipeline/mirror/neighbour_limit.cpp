#include "pipeline/mirror/neighbour_limit.hpp"

#include <algorithm>
#include <cmath>

#include "config/array.hpp"

namespace aortc {
namespace {

// Whether the exact difference exceeds `largest`. Even float64 rounds it where the sizes are far apart.
bool further_apart(float one, float other, float largest) {
  const double high = std::max(one, other);
  const double low = std::min(one, other);
  const double difference = high - low;
  if (difference != largest) return difference > largest;
  return high - difference > low || low + difference < high;
}

}  // namespace

std::optional<NeighbourLimit::Pair> NeighbourLimit::first_breach(
    std::span<const float> shape) const noexcept {
  for (const Pair& pair : pairs) {
    if (further_apart(shape[pair.first], shape[pair.second], largest)) return pair;
  }
  return std::nullopt;
}

bool NeighbourLimit::restrain(std::span<const float> last, std::span<float> target) const noexcept {
  // Each try leaves more room for the rounding of the result to float32.
  constexpr double kMargins[] = {0x1p-22, 0x1p-20, 0x1p-16};
  if (!first_breach(target)) return false;
  for (const double margin : kMargins) {
    double fraction = 1;
    for (const auto& [one, other] : pairs) {
      if (!further_apart(target[one], target[other], largest)) continue;
      const double before = double{last[one]} - last[other];
      const double after = double{target[one]} - target[other];
      const double room = largest - margin * (double{largest} + std::abs(last[one]) + std::abs(last[other]));
      const double travel = std::abs(after - before);
      fraction =
          std::min(fraction, travel > 0 ? std::max(0.0, room - (after > 0 ? before : -before)) / travel : 0);
    }
    for (size_t at = 0; at < target.size(); ++at)
      target[at] = static_cast<float>(last[at] + fraction * (double{target[at]} - last[at]));
    if (!first_breach(target)) return true;
  }
  copy_values(last, target.data());
  return true;
}

}  // namespace aortc
