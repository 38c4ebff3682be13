// Assigns a sensor's boxes to the lanes of warps, so that the boxes in one warp have the same size.
#pragma once

#include <algorithm>
#include <bit>
#include <span>
#include <tuple>
#include <vector>

#include "gpu/plan/words.hpp"
#include "pipeline/common/arithmetic.hpp"

namespace aortc {

inline constexpr uint32_t kNoBox = ~0U;

// All of a sensor's boxes get the same number of lanes, so that their order changes no sum.
inline uint8_t lanes_per_box_log2(std::span<const Box> boxes) {
  uint32_t lanes = 1;
  for (const Box& box : boxes) lanes = std::clamp<uint32_t>(box.width, lanes, kWarp);
  return static_cast<uint8_t>(std::bit_width(lanes - 1));
}

// Orders some box numbers by size, and pads with kNoBox until each size begins a warp. The lanes of a warp
// then all make the same trips.
inline std::vector<uint32_t> grouped_by_size(std::vector<uint32_t> numbers, std::span<const Box> boxes,
                                             uint8_t lanes_log2) {
  const auto size_of = [&](uint32_t number) { return std::pair(boxes[number].height, boxes[number].width); };
  std::ranges::stable_sort(numbers, std::greater(), size_of);
  const size_t per_warp = kWarp >> lanes_log2;
  std::vector<uint32_t> slots;
  for (const uint32_t number : numbers) {
    if (!slots.empty() && size_of(slots.back()) != size_of(number))
      slots.resize((slots.size() + per_warp - 1) / per_warp * per_warp, kNoBox);
    slots.push_back(number);
  }
  return slots;
}

}  // namespace aortc
