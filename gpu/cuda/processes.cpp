// Asks NVML, which comes with the driver. The toolkit may lack its header, so the few calls are declared
// here.
#include <algorithm>
#include <stdexcept>

#include "base/shared_library.hpp"
#include "gpu/gpu.hpp"

namespace aortc {
namespace {

struct NvmlProcess {
  unsigned pid;
  unsigned long long used_bytes;
  unsigned gpu_instance, compute_instance;
};

struct Nvml : SharedLibrary {
  using List = int(void* device, unsigned* count, NvmlProcess* processes);

  Nvml() : SharedLibrary("libnvidia-ml.so.1") {
    if (const int status = error ? 0 : start(); status != 0) error = status_text(status);
  }

  int (*const start)() = find<int()>("nvmlInit_v2");
  const char* (*const status_text)(int) = find<const char*(int)>("nvmlErrorString");
  int (*const device_at)(const char*,
                         void**) = find<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2");
  List* const computing = find<List>("nvmlDeviceGetComputeRunningProcesses_v3");
  List* const drawing = find<List>("nvmlDeviceGetGraphicsRunningProcesses_v3");
};

}  // namespace

std::vector<int> gpu_processes(const GpuInfo& gpu) {
  static const Nvml nvml;
  if (nvml.error) throw std::runtime_error(*nvml.error);
  const auto require = [](int status) {
    if (status != 0) throw std::runtime_error(nvml.status_text(status));
  };
  void* handle = nullptr;
  require(nvml.device_at(gpu.pci_address.c_str(), &handle));
  std::vector<int> ids;
  for (Nvml::List* list : {nvml.computing, nvml.drawing}) {
    unsigned count = 1024;
    std::vector<NvmlProcess> processes(count);
    require(list(handle, &count, processes.data()));
    const std::vector<int> earlier = ids;  // a process may be in both lists
    for (const NvmlProcess& process : std::span(processes).first(count)) {
      if (const auto id = static_cast<int>(process.pid); id == 0 || std::ranges::count(earlier, id) == 0)
        ids.push_back(id);
    }
  }
  return ids;
}

}  // namespace aortc
