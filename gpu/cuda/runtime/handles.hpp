// RAII owners for CUDA's handles and memory. Each is freed only when no persistent kernel is running.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

#include "gpu/cuda/runtime/cuda_error.hpp"
#include "gpu/cuda/runtime/persistent_kernel_scope.hpp"

namespace aortc {

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const noexcept {
    clean_up_when_safe([handle] { destroy(handle); });
  }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using StreamEvent = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  AORTC_CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return Stream(stream);
}

inline StreamEvent make_event() {
  cudaEvent_t event = nullptr;
  AORTC_CHECK_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
  return StreamEvent(event);
}

// Kernels move 16 bytes at a time, so every allocation is a whole number of those, and never empty.
constexpr size_t allocation_bytes(size_t bytes) { return bytes / 16 * 16 + 16; }

// Zeroed device memory.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(size_t count) {
    void* memory = nullptr;
    const size_t bytes = allocation_bytes(count * sizeof(T));  // NOLINT(bugprone-sizeof-expression)
    AORTC_CHECK_CUDA(cudaMalloc(&memory, bytes), "allocate memory");
    memory_.reset(memory);
    AORTC_CHECK_CUDA(cudaMemset(memory, 0, bytes), "clear memory");
    AORTC_CHECK_CUDA(cudaStreamSynchronize(nullptr), "clear memory");
  }

  T* data() const noexcept { return static_cast<T*>(memory_.get()); }

  // This waits for the default stream, so it must not be called beside a running loop.
  void assign(std::span<const T> values) const {
    if (values.empty()) return;
    AORTC_CHECK_CUDA(cudaMemcpy(data(), values.data(), values.size_bytes(), cudaMemcpyHostToDevice),
                     "copy a table");
    AORTC_CHECK_CUDA(cudaStreamSynchronize(nullptr), "copy a table");
  }

 private:
  Owned<void*, cudaFree> memory_;
};

// Zeroed host memory that the GPU reaches at the same address.
template <class T>
class PinnedArray {
 public:
  explicit PinnedArray(size_t count) : count_(count) {
    void* memory = nullptr;
    const size_t bytes = allocation_bytes(count * sizeof(T));
    AORTC_CHECK_CUDA(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped), "pin host memory");
    memory_.reset(memory);
    std::memset(memory, 0, bytes);
  }

  T* data() const noexcept { return static_cast<T*>(memory_.get()); }
  std::span<T> span() const noexcept { return {data(), count_}; }

 private:
  Owned<void*, cudaFreeHost> memory_;
  size_t count_;
};

}  // namespace aortc
