#include "gpu/cuda/runtime/window.hpp"

#include <sys/mman.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <system_error>

#include "gpu/cuda/runtime/cuda_error.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

// A pinned file takes up space even after it is removed, and the camera needs space for its next stream.
size_t most_pinned_bytes(int descriptor) {
  constexpr size_t kMostBytes = size_t{256} << 20;
  struct statvfs system {};
  if (fstatvfs(descriptor, &system) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot examine it");
  return std::min<size_t>(kMostBytes, system.f_bavail * system.f_frsize / 4);
}

// A window maps the file again, since it must outlive the caller's mapping.
struct Window {
  void* host;
  size_t bytes;
  bool abandoned = true;  // until somebody holds it
};

std::mutex windows_mutex;
std::list<Window> windows;

size_t abandoned_bytes() {
  size_t bytes = 0;
  for (const Window& window : windows) bytes += window.abandoned ? window.bytes : 0;
  return bytes;
}

}  // namespace

GpuWindow open_gpu_window(int device, int descriptor, size_t bytes) {
  const std::lock_guard lock(windows_mutex);
  if (abandoned_bytes() + bytes > most_pinned_bytes(descriptor))
    throw std::runtime_error("too much memory would stay pinned for it and for earlier streams");
  AORTC_CHECK_CUDA(cudaSetDevice(device), "be selected");
  void* host = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, descriptor, 0);
  if (host == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map it");
  const cudaError_t error = cudaHostRegister(host, bytes, cudaHostRegisterMapped | cudaHostRegisterReadOnly);
  if (error != cudaSuccess) munmap(host, bytes);
  check_cuda(error, "pin it", AORTC_CALL_SITE(cudaHostRegister));

  Window& window = windows.emplace_back(Window{host, bytes});
  void* on_gpu = nullptr;
  AORTC_CHECK_CUDA(cudaHostGetDevicePointer(&on_gpu, host, 0), "reach it");
  window.abandoned = false;
  return {static_cast<const std::byte*>(on_gpu), [&window](const std::byte*) {
            const std::lock_guard abandoning(windows_mutex);
            window.abandoned = true;
          }};
}

void close_abandoned_windows() noexcept {
  const std::lock_guard lock(windows_mutex);
  windows.remove_if([](const Window& window) {
    if (!window.abandoned) return false;
    cudaHostUnregister(window.host);
    munmap(window.host, window.bytes);
    return true;
  });
}

}  // namespace aortc
