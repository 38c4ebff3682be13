// Reads the GPU's own clock, in nanoseconds or as a stamp.
#pragma once

#include "gpu/plan/stamps.hpp"

namespace aortc {

__device__ inline uint64_t clock_ns() {
  uint64_t now_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns) : : "memory");
  return now_ns;
}

__device__ inline uint32_t stamp_of(uint64_t time_ns) { return (time_ns >> kStampShift) & kStampMask; }
__device__ inline uint32_t stamp_now() { return stamp_of(clock_ns()); }

}  // namespace aortc
