// The words that cross PCIe. The GPU answers by overwriting kAwaited words in host memory, so neither side
// needs a flag, a fence or an atomic exchange for the reply.
#pragma once

#include <cstddef>
#include <cstdint>

namespace aortc {

inline constexpr int kWarp = 32;
inline constexpr size_t kWordBytes = 16;  // what a thread moves at a time

// A NaN that is never sent as a value, and more than any count.
inline constexpr uint32_t kAwaited = 0xffffffff;

// In host memory: the outputs of EngineBuffers.
struct ReplyWords {
  uint32_t *correction, *lit_boxes, *slopes, *flux, *products, *stamps;
};

// In host memory: a side product's vector and result. Without that side, there are no rows.
struct SideWords {
  const float* vector;
  uint32_t* result;
  uint32_t rows, columns;
};

}  // namespace aortc
