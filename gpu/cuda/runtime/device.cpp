#include "gpu/cuda/runtime/device.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "gpu/cuda/runtime/cuda_error.hpp"
#include "gpu/gpu.hpp"
#include "gpu/plan/architectures.hpp"

namespace aortc {
namespace {

// The newest CUDA that the driver supports, as 13000 for 13.0, or 0 without a driver.
int driver_cuda_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

std::optional<std::string> device_obstacle(int device) {
  constexpr int kOwnMajor = CUDART_VERSION / 1000;
  const int version = driver_cuda_version();
  if (version == 0) return "no NVIDIA driver is installed";
  // The graph's conditional nodes and the partitions need CUDA 12.4 in the driver itself.
  if (version < std::max(kOwnMajor * 1000, 12'040)) {
    return fmt::format(
        "the NVIDIA driver supports CUDA {}.{}, and this build with CUDA {} needs driver {} or later",
        version / 1000, version % 1000 / 10, kOwnMajor, kOwnMajor == 12 ? 550 : 580);
  }
  int devices = 0;
  if (const cudaError_t error = cudaGetDeviceCount(&devices); error != cudaSuccess) {
    return cudaGetErrorString(error);
  }
  if (device >= devices) {
    return "there is no GPU " + std::to_string(device) + ", only " + std::to_string(devices) +
           " counted from 0";
  }
  return std::nullopt;
}

}  // namespace

int device_attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  AORTC_CHECK_CUDA(cudaDeviceGetAttribute(&value, which, device), "describe itself");
  return value;
}

std::optional<std::string> gpu_setup_fault(int device) {
  if (driver_cuda_version() == 0) return std::nullopt;
  if (auto why = device_obstacle(device)) return why;
  const int major = device_attribute(cudaDevAttrComputeCapabilityMajor, device);
  const int minor = device_attribute(cudaDevAttrComputeCapabilityMinor, device);
  if (major < 8) return "the GPU is older than compute capability 8.0";
  if (has_code_for(AORTC_CUDA_ARCHITECTURES, 10 * major + minor)) return std::nullopt;
  return fmt::format(
      "this build has no code for compute capability {0}.{1}; build with -DCMAKE_CUDA_ARCHITECTURES={0}{1}",
      major, minor);
}

std::optional<std::string> kernel_obstacle(int device, bool persistent) {
  if (auto why = device_obstacle(device)) return why;
  if (auto why = gpu_setup_fault(device)) return why;
  if (persistent && device_attribute(cudaDevAttrKernelExecTimeout, device) != 0) {
    return "the GPU drives a display, whose watchdog would kill a persistent kernel (the graph works there "
           "with gpu.launch: host)";
  }
  return std::nullopt;
}

std::optional<GpuInfo> gpu_info(int device) {
  if (device_obstacle(device)) return std::nullopt;
  cudaDeviceProp properties{};
  AORTC_CHECK_CUDA(cudaGetDeviceProperties(&properties, device), "describe itself");
  std::array<char, 32> address{};
  AORTC_CHECK_CUDA(cudaDeviceGetPCIBusId(address.data(), address.size(), device), "describe itself");
  std::ranges::transform(address, address.begin(), [](char letter) { return std::tolower(letter); });
  GpuInfo info{.name = properties.name,
               .pci_address = address.data(),
               .display_watchdog = device_attribute(cudaDevAttrKernelExecTimeout, device) != 0,
               .multiprocessors = properties.multiProcessorCount};
  AORTC_CHECK_CUDA(cudaDriverGetVersion(&info.driver_version), "describe itself");
  return info;
}

}  // namespace aortc
