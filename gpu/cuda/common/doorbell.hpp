// The order in host memory that a GPU engine's kernels poll. The loop thread writes it.
#pragma once

#include <atomic>
#include <utility>

#include "gpu/cuda/runtime/handles.hpp"
#include "gpu/plan/order.hpp"

namespace aortc {

class Doorbell {
 public:
  const Order* on_gpu() const noexcept { return order_.data(); }

  // The kernels see the next two with the next ring().
  void next_attempt() noexcept { ++attempt_; }
  // The GPU polls this line, so it is written only for a change.
  void set_detail(uint64_t detail) noexcept {
    if (std::exchange(detail_, detail) != detail)
      std::atomic_ref(order_.data()->detail).store(detail, std::memory_order_release);
  }

  // Releases the inputs and the rearmed replies to the kernels.
  void ring(uint32_t bits) noexcept {
    std::atomic_ref(*reinterpret_cast<uint64_t*>(order_.data()))
        .store(uint64_t{bits} << 32 | attempt_, std::memory_order_release);
  }

 private:
  PinnedArray<Order> order_{1};
  uint32_t attempt_ = 1;  // the GPU's memory begins as zeros
  uint64_t detail_ = 0;
};

}  // namespace aortc
