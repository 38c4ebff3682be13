// How blocks hear the host and one another.
#pragma once

#include "gpu/cuda/resident/layout.hpp"

namespace aortc::resident {

// Pixels in a sensor block, and tiles in a product block.
extern __shared__ uint4 on_chip[];

__device__ inline Order load_order(const Order* place) {
  Order order;
  uint64_t word = 0;
  asm volatile("{ .reg .b128 whole; ld.relaxed.sys.global.b128 whole, [%2]; mov.b128 {%0, %1}, whole; }"
               : "=l"(word), "=l"(order.frame)
               : "l"(place)
               : "memory");
  order.attempt = static_cast<uint32_t>(word);
  order.bits = static_cast<uint32_t>(word >> 32);
  return order;
}

__device__ inline void store_order(Order* place, const Order& order) {
  const uint64_t word = uint64_t{order.bits} << 32 | order.attempt;
  asm volatile("{ .reg .b128 whole; mov.b128 whole, {%1, %2}; st.relaxed.sys.global.b128 [%0], whole; }"
               :
               : "l"(place), "l"(word), "l"(order.frame)
               : "memory");
}

__device__ inline Tagged load_tagged(const Tagged* place) {
  uint64_t word = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(word) : "l"(place));
  return {__uint_as_float(static_cast<uint32_t>(word)), static_cast<uint32_t>(word >> 32)};
}

__device__ inline void store_tagged(Tagged* place, uint32_t bits, uint32_t attempt) {
  const uint64_t word = uint64_t{attempt} << 32 | bits;
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(place), "l"(word));
}

// The thread that is least likely to have work, and so reads the clock.
__device__ inline bool keeps_time() { return threadIdx.x == kBlockThreads - 1; }

// One block's knowledge of the attempt that it works on. Whatever returns false has found that attempt void.
//
// The host's memory is only ever read past the caches, after the order that releases it has arrived.
class Attempt {
 public:
  __device__ explicit Attempt(const View& view) : view_(view) {}

  __device__ uint32_t number() const { return order_.attempt; }
  __device__ uint32_t matrix_number() const { return order_.bits / kMatrixCount; }
  __device__ const float* tables() const { return view_.tables[(order_.bits & kTableBank) != 0 ? 1 : 0]; }
  __device__ bool has(uint32_t sensor) const { return !is_final() || (order_.bits >> sensor & 1) == 0; }
  __device__ const void* frame(uint32_t sensor) const {
    return sensor == 0 && order_.frame != nullptr ? order_.frame : view_.sensors[sensor].view.frame;
  }

  // For the whole block. False when the kernel is to end.
  __device__ bool begin_next() {
    await_in_block([&](const Order& order) { return order.attempt != number(); });
    __threadfence();  // no table that this block has cached outlives the attempt
    return (order_.bits & kStop) == 0;
  }

  // For the whole block, and a barrier.
  __device__ bool await_release_in_block(uint32_t job) {
    const Order own = order_;
    if (releases(own, job)) {
      __syncthreads();
      return true;
    }
    await_in_block([&](const Order& order) { return order.attempt != own.attempt || releases(order, job); });
    if (number() == own.attempt) return true;
    order_ = own;
    return false;
  }

  // This and the next are for a whole warp.
  __device__ bool await_release(uint32_t job) {
    while (!__all_sync(~0U, releases(order_, job))) {
      if (!follow(load_order(mailbox()))) return false;
    }
    return true;
  }

  __device__ bool await_final() { return await_release(UINT32_MAX); }

  // Values `stride` apart of the vector at `offset` in the exchange. Those from `count` on are 0.
  template <int kCount>
  __device__ bool await_values(uint32_t offset, uint32_t count, uint32_t first, uint32_t stride,
                               float (&values)[kCount]) {
    const Tagged* vector = view_.exchange + offset;
    Tagged found[kCount];
#pragma unroll
    for (int at = 0; at < kCount; ++at) {
      const uint32_t index = first + at * stride;
      found[at] = index < count ? load_tagged(vector + index) : Tagged{0, number()};
    }
    while (true) {
      bool missing = false;
#pragma unroll
      for (int at = 0; at < kCount; ++at) missing |= found[at].attempt != number();
      if (!__any_sync(~0U, missing)) break;
      const Order order = load_order(mailbox());
#pragma unroll
      for (int at = 0; at < kCount; ++at) {
        if (found[at].attempt != number()) found[at] = load_tagged(vector + (first + at * stride));
      }
      if (!follow(order)) return false;
    }
#pragma unroll
    for (int at = 0; at < kCount; ++at) values[at] = found[at].value;
    return true;
  }

  __device__ void publish(uint32_t place, float value) const {
    store_tagged(view_.exchange + place, __float_as_uint(value), number());
  }

  __device__ void publish_stamp(uint32_t place, uint32_t stamp) const {
    store_tagged(view_.exchange + view_.at.stamps + place, stamp, number());
  }

 private:
  __device__ static bool releases(const Order& order, uint32_t job) {
    return (order.bits & kFinal) != 0 || (order.bits & kReleasedBits) > job;
  }
  __device__ bool is_final() const { return (order_.bits & kFinal) != 0; }
  __device__ const Order* mailbox() const { return &view_.mailboxes[blockIdx.x].order; }

  __device__ bool follow(const Order& order) {
    if (__any_sync(~0U, order.attempt != number())) return false;
    order_.bits = order.bits;
    return true;
  }

  template <class Condition>
  __device__ void await_in_block(Condition condition) {
    Order& heard = shared_order();
    __syncthreads();  // every thread has read the last one
    if (threadIdx.x == 0) {
      Order order = load_order(mailbox());
      while (!condition(order)) order = load_order(mailbox());
      heard = order;
    }
    __syncthreads();
    order_ = heard;
  }

  __device__ static Order& shared_order() {
    __shared__ Order order;
    return order;
  }

  const View& view_;
  Order order_{};
};

}  // namespace aortc::resident
