// The limit on the difference between adjacent actuators, with the pairs and lines that it applies to.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace aortc {

class ActuatorMap;

// The unbroken lines of actuators along one axis of a map, in an order that lets vectors walk them all at
// once. Rank k has the k-th actuator of each line, from the longest line down, and gaps up to whole vectors.
struct Lines {
  static constexpr uint32_t kLanes = 16;
  std::vector<uint32_t> places;  // of each actuator
  std::vector<uint32_t> starts;  // of each rank, and then the end
};

// The largest difference between adjacent actuators.
struct NeighbourLimit {
  NeighbourLimit() = default;
  NeighbourLimit(const ActuatorMap& map, float largest_difference);

  using Pair = std::pair<uint32_t, uint32_t>;
  std::vector<Pair> pairs;     // empty where there is no such limit
  std::array<Lines, 2> lines;  // along rows and columns
  float largest = 0;

  std::optional<Pair> first_breach(std::span<const float> shape) const noexcept;
  // Pulls a finite `target` back along the line from a safe `last`, to the largest fraction of the move that
  // is safe to within rounding. Returns whether it had to.
  bool restrain(std::span<const float> last, std::span<float> target) const noexcept;
};

}  // namespace aortc
