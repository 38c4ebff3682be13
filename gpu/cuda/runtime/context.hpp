// Selects the CUDA context of a whole GPU, or of a partition of its multiprocessors.
#pragma once

#include "gpu/cuda/runtime/handles.hpp"
#include "gpu/gpu.hpp"

struct CUctx_st;

namespace aortc {

// A GPU's primary context, or the green context of a partition. A green context lasts as long as the process,
// because making one waits for every running kernel.
class Context {
 public:
  // Also selects it for this thread.
  explicit Context(const GpuPlace& place);

  // Makes this thread's further CUDA calls use this context.
  bool select() const noexcept;
  uint32_t multiprocessors() const noexcept { return multiprocessors_; }

 private:
  int device_;
  CUctx_st* green_ = nullptr;
  uint32_t multiprocessors_;
};

}  // namespace aortc
