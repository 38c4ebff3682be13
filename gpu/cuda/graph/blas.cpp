#include "gpu/cuda/graph/blas.hpp"

#include <cublas_v2.h>

#include "base/shared_library.hpp"

namespace aortc {
namespace {

constexpr size_t kWorkspaceBytes = size_t{32} << 20;

// A toolkit's folder is often unknown to the loader.
std::string cublas_file() {
  const std::string name = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
  return dlopen(name.c_str(), RTLD_NOW) != nullptr ? name : AORTC_CUBLAS_FOLDER + name;
}

struct Cublas : SharedLibrary {
  Cublas() : SharedLibrary(cublas_file()) {}

  AORTC_SYMBOL(cublasCreate_v2);
  AORTC_SYMBOL(cublasDestroy_v2);
  AORTC_SYMBOL(cublasSetStream_v2);
  AORTC_SYMBOL(cublasSetWorkspace_v2);
  AORTC_SYMBOL(cublasSgemv_v2);
  AORTC_SYMBOL(cublasGetStatusString);
};

const Cublas& cublas() {
  static const Cublas library;
  return library;
}

void check_blas(cublasStatus_t status, const CallSite& site) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS cannot start: ") + cublas().cublasGetStatusString(status) +
                             site.text());
  }
}

#define AORTC_CALL_CUBLAS(name, ...) check_blas(cublas().name(__VA_ARGS__), AORTC_CALL_SITE(name))

}  // namespace

std::optional<std::string> Blas::obstacle() {
  if (const auto& error = cublas().error) return "cuBLAS cannot be loaded: " + *error;
  return std::nullopt;
}

void Blas::destroy(cublasContext* handle) { cublas().cublasDestroy_v2(handle); }

Blas::Blas(cudaStream_t stream) : workspace_(kWorkspaceBytes) {
  if (const auto why = obstacle()) throw std::runtime_error(*why);
  cublasHandle_t handle = nullptr;
  AORTC_CALL_CUBLAS(cublasCreate_v2, &handle);
  handle_.reset(handle);
  // Without our workspace, a captured call adds allocation nodes, which persistent graphs forbid.
  // Setting the stream discards the workspace, so it comes first.
  AORTC_CALL_CUBLAS(cublasSetStream_v2, handle, stream);
  AORTC_CALL_CUBLAS(cublasSetWorkspace_v2, handle, workspace_.data(), kWorkspaceBytes);
}

bool Blas::multiply(const float* matrix, int rows, int columns, int pitch, const float* vector,
                    float* product, bool adds) const noexcept {
  const float one = 1;
  const float kept = adds ? 1 : 0;
  // cuBLAS counts in columns, so it sees the transpose.
  return cublas().cublasSgemv_v2(handle_.get(), CUBLAS_OP_T, columns, rows, &one, matrix, pitch, vector, 1,
                                 &kept, product, 1) == CUBLAS_STATUS_SUCCESS;
}

}  // namespace aortc
