// The host's entry to the resident kernel.
#pragma once

#include <cuda_runtime_api.h>

#include "gpu/plan/layout.hpp"

namespace aortc::resident {

cudaError_t launch_kernel(const View& view, uint32_t blocks, size_t shared_bytes, cudaStream_t stream);

}  // namespace aortc::resident
