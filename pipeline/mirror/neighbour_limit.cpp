#include "pipeline/mirror/neighbour_limit.hpp"

#include <algorithm>
#include <cmath>

#include "pipeline/common/arithmetic.hpp"
#include "pipeline/mirror/actuator_map.hpp"
#include "pipeline/mirror/rounding.hpp"

namespace aortc {
namespace {

Lines lines_along(bool rows, const ActuatorMap& map, std::span<const NeighbourLimit::Pair> pairs) {
  std::vector<uint32_t> follower(map.actuators(), ActuatorMap::kNowhere);
  std::vector<bool> follows(map.actuators());
  for (const auto& [one, other] : pairs) {
    if ((map.pixels()[one] / map.width() == map.pixels()[other] / map.width()) != rows) continue;
    follower[one] = other;
    follows[other] = true;
  }
  std::vector<std::vector<uint32_t>> all;
  for (uint32_t first = 0; first < map.actuators(); ++first) {
    if (follows[first]) continue;
    auto& line = all.emplace_back();
    for (uint32_t at = first; at != ActuatorMap::kNowhere; at = follower[at]) line.push_back(at);
  }
  std::ranges::stable_sort(all, std::greater(), &std::vector<uint32_t>::size);

  Lines lines{.places = std::vector<uint32_t>(map.actuators()), .starts = {0}};
  for (size_t rank = 0; rank < all.front().size(); ++rank) {
    uint32_t width = 0;
    for (; width < all.size() && rank < all[width].size(); ++width)
      lines.places[all[width][rank]] = lines.starts.back() + width;
    lines.starts.push_back(lines.starts.back() + (width + Lines::kLanes - 1) / Lines::kLanes * Lines::kLanes);
  }
  return lines;
}

}  // namespace

NeighbourLimit::NeighbourLimit(const ActuatorMap& map, float largest_difference)
    : pairs(map.neighbours()),
      lines{lines_along(true, map, pairs), lines_along(false, map, pairs)},
      largest(largest_difference) {}

std::optional<NeighbourLimit::Pair> NeighbourLimit::first_breach(
    std::span<const float> shape) const noexcept {
  for (const Pair& pair : pairs) {
    if (further_apart(shape[pair.first], shape[pair.second], largest)) return pair;
  }
  return std::nullopt;
}

bool NeighbourLimit::restrain(std::span<const float> last, std::span<float> target) const noexcept {
  double fraction = 1;
  for (const auto& [one, other] : pairs) {
    const double after = double{target[one]} - target[other];
    // A pair that travels at the limit must not stop the whole mirror by its rounding.
    const bool within =
        std::abs(after) <= largest + 0x1p-21 * (std::abs(double{target[one]}) + std::abs(target[other]));
    const double before = double{last[one]} - last[other];
    const double allowed[] = {(std::copysign(largest, after) - before) / (after - before), 1};
    fraction = std::min(fraction, allowed[static_cast<size_t>(within)]);
  }
  const bool acts = fraction < 1;
  for (size_t at = 0; at < target.size(); ++at) {
    target[at] =
        chosen(acts, static_cast<float>(last[at] + fraction * (double{target[at]} - last[at])), target[at]);
  }
  return acts;
}

}  // namespace aortc
