// Turns the CUDA runtime's error codes into exceptions that say what failed and where.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "gpu/cuda/runtime/call_site.hpp"

namespace aortc {

inline std::string error_text(cudaError_t error, const CallSite& site) {
  return cudaGetErrorString(error) + site.text();
}

// `action` completes "the GPU cannot ...".
inline void check_cuda(cudaError_t error, const char* action, const CallSite& site) {
  if (error == cudaSuccess) return;
  cudaGetLastError();  // This clears the error, which the next launch would otherwise report again.
  throw std::runtime_error(std::string("the GPU cannot ") + action + ": " + error_text(error, site));
}

#define AORTC_CHECK_CUDA(call, action) ::aortc::check_cuda(call, action, {#call, __FILE__, __LINE__})

}  // namespace aortc
