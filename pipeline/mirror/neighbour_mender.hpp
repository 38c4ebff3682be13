// Repairs a command that breaks the neighbour limit, in a fixed time, on the loop thread.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pipeline/mirror/neighbour_limit.hpp"

namespace aortc {

// Makes a command keep a neighbour limit exactly, by taking back part of the moves of the actuators that are
// too far apart. Its work depends only on the map. It allocates only when constructed, with room for any map.
class NeighbourMender {
 public:
  explicit NeighbourMender(size_t actuators);

  // `last` keeps the limit, which must live until the next such call.
  void start_from(const NeighbourLimit& limit, std::span<const float> last) noexcept;
  // `next` is finite, and is left as it is if it keeps the limit.
  void mend(std::span<float> next) noexcept;

 private:
  // Shapes in the order of one axis's Lines, with NaN in the gaps.
  struct Axis {
    const Lines* lines = nullptr;
    std::vector<float> last, next;
  };

  void sweep(Axis& axis) const noexcept;
  bool has_breach(const Axis& axis) const noexcept;

  float largest_ = 0;
  std::array<Axis, 2> axes_;
  std::vector<float> lower_, upper_;  // within the limit of where each neighbour was
};

}  // namespace aortc
