#include "pipeline/mirror/neighbour_limit.hpp"

#include <algorithm>
#include <cmath>

#include "config/array.hpp"
#include "pipeline/arithmetic.hpp"
#include "pipeline/mirror/rounding.hpp"

namespace aortc {
namespace {

bool further_apart(float one, float other, float largest) {
  return std::max(one, other) > sum_rounded_down(std::min(one, other), largest);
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

void NeighbourLimit::mend(std::span<const float> last, std::span<float> next) const noexcept {
  // Mending one pair can part the next, so a chain of them takes several sweeps.
  constexpr int kMostSweeps = 64;
  for (int sweeps = 0; sweeps < kMostSweeps; ++sweeps) {
    bool safe = true;
    for (auto [high, low] : pairs) {
      if (!further_apart(next[high], next[low], largest)) continue;
      safe = false;
      if (next[high] < next[low]) std::swap(high, low);
      next[high] = std::min(next[high], std::max(last[high], sum_rounded_down(next[low], largest)));
      next[low] = std::max(next[low], std::min(last[low], -sum_rounded_down(-next[high], largest)));
    }
    if (safe) return;
  }
  copy_values(last, next.data());
}

}  // namespace aortc
