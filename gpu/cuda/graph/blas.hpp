// The graph engine's matrix-vector product, by cuBLAS.
#pragma once

#include <optional>
#include <string>

#include "gpu/cuda/runtime/handles.hpp"

struct cublasContext;

namespace aortc {

// cuBLAS on one stream. The library is loaded on first use, so that the program starts without it.
class Blas {
 public:
  // Why the library cannot be loaded, if it cannot.
  static std::optional<std::string> obstacle();

  explicit Blas(cudaStream_t stream);

  // Enqueues product = matrix @ vector, or += if it `adds`, for a matrix stored row by row, `pitch` values
  // apart.
  [[nodiscard]] bool multiply(const float* matrix, int rows, int columns, int pitch, const float* vector,
                              float* product, bool adds) const noexcept;

 private:
  static void destroy(cublasContext* handle);

  DeviceArray<std::byte> workspace_;
  Owned<cublasContext*, destroy> handle_;
};

}  // namespace aortc
