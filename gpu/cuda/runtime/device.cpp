#include "gpu/cuda/runtime/device.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "gpu/cuda/runtime/cuda_error.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

std::optional<std::string> device_obstacle(int device) {
  int driver_version = 0;
  if (cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version == 0) {
    return "no NVIDIA driver is installed";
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

std::optional<std::string> kernel_obstacle(int device, bool persistent) {
  if (auto why = device_obstacle(device)) return why;
  if (device_attribute(cudaDevAttrComputeCapabilityMajor, device) < 8) {
    return "the GPU is older than compute capability 8.0";
  }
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
