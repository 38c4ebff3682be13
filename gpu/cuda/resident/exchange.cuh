// How the resident kernel's blocks receive the host's orders and pass values to one another.
#pragma once

#include "gpu/cuda/common/acquire_order.cuh"
#include "gpu/cuda/common/device_clock.cuh"
#include "gpu/cuda/common/send.cuh"
#include "gpu/plan/layout.hpp"

namespace aortc::resident {

// Pixels in a sensor block, and tiles in a product block.
extern __shared__ uint4 on_chip[];

// An order publishes what the host wrote before it. The host's ring() releases the doorbell, and the
// dispatcher acquires it and copies it to the mailboxes. One thread of each block acquires its mailbox in
// Attempt::await_in_block(), whose barrier passes the ordering on to the others.
//
// CUDA's model would also have the dispatcher release its copies. That fence delays each frame for nothing:
// - A release makes earlier writes visible first, and the dispatcher writes nothing else that orders publish.
// - The host's writes lie in its own coherent memory, and were visible before the doorbell was.
// - A copy is made of the value that was acquired, so it cannot come sooner.
// - A block reads the host's memory past the caches, and only after its own acquire at the system's scope.

// This orders nothing, so it may be followed only by reads of tagged values.
__device__ inline Order load_order(const Order* place) {
  uint64_t word = 0, detail = 0;
  asm volatile("{ .reg .b128 whole; ld.relaxed.sys.global.b128 whole, [%2]; mov.b128 {%0, %1}, whole; }"
               : "=l"(word), "=l"(detail)
               : "l"(place)
               : "memory");
  return order_of(word, detail);
}

__device__ inline void store_order(Order* place, const Order& order) {
  const uint64_t word = uint64_t{order.bits} << 32 | order.attempt;
  asm volatile("{ .reg .b128 whole; mov.b128 whole, {%1, %2}; st.relaxed.sys.global.b128 [%0], whole; }"
               :
               : "l"(place), "l"(word), "l"(order.detail)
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

// The last thread reads the clock, because it is the least likely to have work.
__device__ inline bool is_clock_thread() { return threadIdx.x == kBlockThreads - 1; }

// One block's knowledge of the attempt that it works on. A method returns false if the host has abandoned it.
//
// The host's memory may be read only after begin_next() or a method that ends in _in_block, which acquire.
class Attempt {
 public:
  // A constant for `lone_sensor` frees the registers that several need.
  __device__ Attempt(const View& view, bool lone_sensor) : view_(view), lone_sensor_(lone_sensor) {}

  __device__ uint32_t number() const { return order_.attempt; }
  __device__ uint32_t matrix_number() const { return order_.bits / kMatrixCount; }
  __device__ const float* tables() const { return view_.tables[(order_.bits & kTableBank) != 0 ? 1 : 0]; }
  __device__ bool has(uint32_t sensor) const { return !is_final() || (order_.bits >> sensor & 1) == 0; }
  __device__ const void* frame(uint32_t sensor) const {
    const bool in_place = lone_sensor_ && order_.detail != 0;
    return in_place ? reinterpret_cast<const void*>(order_.detail) : view_.sensors[sensor].view.frame;
  }
  // This is null if the attempt is a frame.
  __device__ const SidePlace* side() const {
    return (order_.bits & kSideProduct) != 0 ? &view_.sides[(order_.bits & kSecondSide) != 0 ? 1 : 0]
                                             : nullptr;
  }

  // These three use the last order that was read, and do not poll.
  __device__ bool is_final() const { return (order_.bits & kFinal) != 0; }
  __device__ bool releases(const Need& need) const { return releases(order_, need); }
  __device__ uint32_t progress(uint32_t sensor) const { return progress(order_, sensor); }

  // The whole block waits for the next attempt. Returns false when the kernel is to end.
  __device__ bool begin_next() {
    await_in_block([&](const Order& order) { return order.attempt != number(); });
    __threadfence();  // The new attempt may use a rewritten bank, so no table may stay cached.
    return (order_.bits & kStop) == 0;
  }

  // The whole block must call these two, since each is a barrier.
  __device__ bool await_release_in_block(const Need& need) {
    if (releases(need)) {
      __syncthreads();
      return true;
    }
    return follow_in_block([&](const Order& order) { return releases(order, need); });
  }

  __device__ bool await_new_order_in_block() {
    return follow_in_block([&](const Order& order) { return order.bits != order_.bits; });
  }

  // A whole warp must call each of the next four together.
  __device__ bool poll_order() { return follow(load_order(mailbox())); }

  __device__ bool await_release(const Need& need) {
    while (!__all_sync(~0U, releases(need))) {
      if (!poll_order()) return false;
    }
    return true;
  }

  __device__ bool await_final() {
    while (!__all_sync(~0U, is_final())) {
      if (!poll_order()) return false;
    }
    return true;
  }

  // Waits for values `stride` apart in the vector at `offset` in the exchange. Those from `count` on are 0.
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

  // The whole block copies values [first, end) from the host to the vector at `offset` in the exchange.
  __device__ void relay(const float* host, uint32_t first, uint32_t end, uint32_t offset) const {
    for (first += 4 * threadIdx.x; first < end; first += 4 * kBlockThreads) {
      const float4 fetched = __ldcv(reinterpret_cast<const float4*>(host + first));
      const float values[] = {fetched.x, fetched.y, fetched.z, fetched.w};
#pragma unroll
      for (uint32_t at = 0; at < 4; ++at) {
        if (first + at < end) publish(offset + first + at, values[at]);
      }
    }
  }

  __device__ void publish_stamp(uint32_t place, uint32_t stamp) const {
    store_tagged(view_.exchange + view_.at.stamps + place, stamp, number());
  }

 private:
  __device__ uint32_t progress(const Order& order, uint32_t sensor) const {
    if (lone_sensor_) return (order.bits & kReleasedBits) - 1;
    return static_cast<uint32_t>(order.detail >> sensor * view_.progress_bits) &
           ((1U << view_.progress_bits) - 1);
  }

  __device__ bool releases(const Order& order, const Need& need) const {
    return (order.bits & kFinal) != 0 ||
           ((order.bits & kReleasedBits) != 0 && progress(order, need.sensor) >= need.progress);
  }

  __device__ const Order* mailbox() const { return &view_.mailboxes[blockIdx.x].order; }

  __device__ bool follow(const Order& order) {
    if (__any_sync(~0U, order.attempt != number())) return false;
    order_ = order;
    return true;
  }

  template <class Condition>
  __device__ bool follow_in_block(Condition condition) {
    const Order own = order_;
    await_in_block([&](const Order& order) { return order.attempt != own.attempt || condition(order); });
    if (number() == own.attempt) return true;
    order_ = own;
    return false;
  }

  template <class Condition>
  __device__ void await_in_block(Condition condition) {
    Order& seen = shared_order();
    __syncthreads();  // Every thread must have read the last order before it is overwritten.
    if (threadIdx.x == 0) {
      Order order = acquire_order(mailbox());
      while (!condition(order)) order = acquire_order(mailbox());
      seen = order;
    }
    __syncthreads();
    order_ = seen;
  }

  __device__ static Order& shared_order() {
    __shared__ Order order;
    return order;
  }

  const View& view_;
  const bool lone_sensor_;
  Order order_{};
};

}  // namespace aortc::resident
