// Asks what a GPU has, and whether our kernels can run on it.
#pragma once

#include <cuda_runtime_api.h>

#include <optional>
#include <string>

namespace aortc {

int device_attribute(cudaDeviceAttr which, int device);

// Why no kernel of ours can run on this GPU, or nothing if one can.
std::optional<std::string> kernel_obstacle(int device, bool persistent);

}  // namespace aortc
