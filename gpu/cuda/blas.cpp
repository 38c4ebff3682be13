#include "gpu/cuda/blas.hpp"

#include <cublas_v2.h>
#include <dlfcn.h>

namespace aortc {
namespace {

constexpr size_t kWorkspaceBytes = size_t{32} << 20;

struct Library {
  Library() {
    const std::string file = "libcublas.so." + std::to_string(CUBLAS_VER_MAJOR);
    void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    const auto find = [&]<class Function>(Function*& function, const char* name) {
      if (library != nullptr) function = reinterpret_cast<Function*>(dlsym(library, name));
      if (function == nullptr && !error) error = dlerror();
    };
    find(create, "cublasCreate_v2");
    find(destroy, "cublasDestroy_v2");
    find(set_stream, "cublasSetStream_v2");
    find(set_workspace, "cublasSetWorkspace_v2");
    find(sgemv, "cublasSgemv_v2");
    find(status_text, "cublasGetStatusString");
  }

  std::optional<std::string> error;
  decltype(&cublasCreate_v2) create = nullptr;
  decltype(&cublasDestroy_v2) destroy = nullptr;
  decltype(&cublasSetStream_v2) set_stream = nullptr;
  decltype(&cublasSetWorkspace_v2) set_workspace = nullptr;
  decltype(&cublasSgemv_v2) sgemv = nullptr;
  decltype(&cublasGetStatusString) status_text = nullptr;
};

const Library& cublas() {
  static const Library library;
  return library;
}

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS cannot start: ") + cublas().status_text(status));
  }
}

}  // namespace

std::optional<std::string> Blas::obstacle() {
  if (const auto& error = cublas().error) return "cuBLAS cannot be loaded: " + *error;
  return std::nullopt;
}

Blas::Blas(cudaStream_t stream)
    : workspace_(kWorkspaceBytes), handle_(nullptr, [](cublasContext* handle) { cublas().destroy(handle); }) {
  if (const auto why = obstacle()) throw std::runtime_error(*why);
  cublasHandle_t handle = nullptr;
  check_blas(cublas().create(&handle));
  handle_.reset(handle);
  // Without our workspace, a captured call adds allocation nodes, which persistent graphs forbid.
  // Setting the stream discards the workspace, so it comes first.
  check_blas(cublas().set_stream(handle, stream));
  check_blas(cublas().set_workspace(handle, workspace_.data(), kWorkspaceBytes));
}

bool Blas::multiply(const float* matrix, int rows, int columns, int pitch, const float* vector,
                    float* product) const noexcept {
  const float one = 1;
  const float zero = 0;
  // cuBLAS counts in columns, so it sees the transpose.
  return cublas().sgemv(handle_.get(), CUBLAS_OP_T, columns, rows, &one, matrix, pitch, vector, 1, &zero,
                        product, 1) == CUBLAS_STATUS_SUCCESS;
}

}  // namespace aortc
