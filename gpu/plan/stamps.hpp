// Stamps, the readings of the GPU's clock at the end of each stage of a frame, and their order in a reply.
#pragma once

#include <cstdint>

namespace aortc {

// A stamp counts 32 ns, and wraps around in about a minute. It is never kAwaited.
inline constexpr uint32_t kStampShift = 5, kStampMask = ~0U >> 1;

// The result is negative if `later` is in fact the earlier.
constexpr int64_t nanoseconds_between(uint32_t earlier, uint32_t later) {
  return int64_t{static_cast<int32_t>((later - earlier) << 1)} * (1 << (kStampShift - 1));
}

// Where the stamps lie in their reply. The first says when the order was seen. The transfer and the slopes
// have one from each of the `sensing` blocks, and the product and the command one from each of the others.
struct StampLayout {
  uint32_t sensing = 1, multiplying = 1;

  static constexpr uint32_t kOrderSeen = 0;
  constexpr uint32_t fetched(uint32_t block = 0) const { return 1 + block; }
  constexpr uint32_t measured(uint32_t block = 0) const { return fetched(sensing) + block; }
  constexpr uint32_t multiplied(uint32_t block = 0) const { return measured(sensing) + block; }
  constexpr uint32_t commanded(uint32_t block = 0) const { return multiplied(multiplying) + block; }
  constexpr uint32_t count() const { return commanded(multiplying); }
};

}  // namespace aortc
