#include "tools/bench/machine.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>
#include <fstream>

#include "config/text.hpp"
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

void run_on(const std::vector<int>& cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
}

}  // namespace

Machine::Machine(int gpu_device) : cpu(cpu_model()), cores(allowed_cores().size()) {
  if (const auto info = gpu_info(gpu_device)) gpu = info->name;
}

std::vector<int> allowed_cores() {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

KeepOffCores::KeepOffCores(const std::vector<int>& cores) {
  auto others = before_;
  std::erase_if(others, [&](int core) { return std::ranges::count(cores, core) > 0; });
  if (!others.empty()) run_on(others);
}

KeepOffCores::~KeepOffCores() { run_on(before_); }

}  // namespace aortc::bench
