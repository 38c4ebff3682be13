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
  // is safe to within rounding. Returns whether it had to.
  bool restrain(std::span<const float> last, std::span<float> target) const noexcept;
  // Makes `next` safe exactly, by taking back part of the moves of the actuators that are too far apart.
  void mend(std::span<const float> last, std::span<float> next) const noexcept;
};

}  // namespace aortc
