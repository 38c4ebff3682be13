#include "bench/machine.hpp"

#include "daemon/host/realtime.hpp"
#include "daemon/tuning/target.hpp"
#include "gpu/gpu.hpp"

namespace aortc::bench {

Machine::Machine(int gpu_device) : cpu(cpu_model()), cores(allowed_cores().size()) {
  if (const auto info = gpu_info(gpu_device)) gpu = info->name;
}

}  // namespace aortc::bench
