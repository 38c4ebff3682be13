#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace aortc {

// The largest difference between adjacent actuators.
struct NeighbourLimit {
  using Pair = std::pair<uint32_t, uint32_t>;
  std::vector<Pair> pairs;  // empty where there is no such limit
  float largest = 0;

  std::optional<Pair> first_breach(std::span<const float> shape) const noexcept;
  // Pulls a finite `target` back along the line from a safe `last`, to the largest fraction of the move that
  // is safe. The result is safe exactly. Returns whether it had to.
  bool restrain(std::span<const float> last, std::span<float> target) const noexcept;
};

}  // namespace aortc
