// How a kernel reads the order that the host's Doorbell holds.
#pragma once

#include "gpu/plan/order.hpp"

namespace aortc {

__device__ inline Order order_of(uint64_t word, uint64_t detail) {
  return {static_cast<uint32_t>(word), static_cast<uint32_t>(word >> 32), detail};
}

// The host stores the doorbell's detail and then its word, and this loads both at once. It never finds a new
// word with an old detail, because an aligned load of 16 bytes is one read of one coherent cache line.
__device__ inline Order acquire_order(const Order* place) {
  uint64_t word = 0, detail = 0;
  asm volatile("{ .reg .b128 whole; ld.acquire.sys.global.b128 whole, [%2]; mov.b128 {%0, %1}, whole; }"
               : "=l"(word), "=l"(detail)
               : "l"(place)
               : "memory");
  return order_of(word, detail);
}

}  // namespace aortc
