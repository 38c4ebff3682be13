#include "tools/bench/machine.hpp"

#include <sys/utsname.h>

#include <fstream>

#include "config/text.hpp"
#include "daemon/realtime.hpp"
#include "gpu/gpu.hpp"

namespace aortc::bench {
namespace {

// Arm kernels name no model.
std::string cpu_model() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  utsname system{};
  uname(&system);
  return system.machine;
}

}  // namespace

Machine::Machine(int gpu_device) : cpu(cpu_model()), cores(allowed_cores().size()) {
  if (const auto info = gpu_info(gpu_device)) gpu = info->name;
}

}  // namespace aortc::bench
