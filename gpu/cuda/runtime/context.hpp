#pragma once

#include "gpu/cuda/runtime/handles.hpp"
#include "gpu/gpu.hpp"

struct CUctx_st;

namespace aortc {

// A GPU's primary context, or the green context of a partition. That is made at the first call for it, which
// waits for every kernel, and lasts as long as the process.
class Context {
 public:
  // Selects it.
  explicit Context(const GpuPlace& place);

  // For this thread's further calls.
  bool select() const noexcept;
  uint32_t multiprocessors() const noexcept { return multiprocessors_; }

 private:
  int device_;
  CUctx_st* green_ = nullptr;
  uint32_t multiprocessors_;
};

}  // namespace aortc
