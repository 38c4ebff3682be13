// Small device functions that the graph engine's kernels share.
#pragma once

#include <algorithm>

#include "gpu/cuda/common/device_clock.cuh"
#include "gpu/cuda/common/send.cuh"
#include "gpu/cuda/graph/kernels.hpp"

namespace aortc {

inline constexpr unsigned kThreads = 128;

constexpr unsigned blocks_for(size_t threads, unsigned block) {
  return std::max<size_t>(1, (threads + block - 1) / block);
}

__device__ inline uint32_t thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// This is true for exactly one thread of the grid.
__device__ inline bool leads_grid() { return thread_number() == 0 && blockIdx.y == 0; }

// The order that the pass has ended with.
__device__ inline uint32_t last_order(const PassView& view) {
  return view.state->bands[view.last_band].order;
}

__device__ inline const float* tables_of(const PassView& view, uint32_t order) {
  return view.tables[bank_in(order, kTableBankBit)];
}

// On Hopper the first slope kernel starts while the pull kernel still waits, so that its launch adds nothing
// to the latency.
__device__ inline void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

__device__ inline void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

__device__ inline bool is_present(uint32_t order, uint32_t sensor) {
  return (order & (kFirstAbsentBit << sensor)) == 0;
}

}  // namespace aortc
