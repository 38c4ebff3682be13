#include "daemon/host/realtime.hpp"

#include <sched.h>
#include <spdlog/fmt/fmt.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>

namespace aortc {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

// Under any finite limit a new matrix could later fail to fit. So the limit is lowered to 0 for the call,
// which then succeeds only for a process that may ignore it.
bool lock_all_memory() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const bool unlimited = limit.rlim_max == RLIM_INFINITY;
  const rlimit for_the_call{unlimited ? RLIM_INFINITY : 0, limit.rlim_max};
  setrlimit(RLIMIT_MEMLOCK, &for_the_call);
  // Pages are locked only on first use, since buffers sized for the largest frame are mostly never touched.
  const bool locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
  if (!unlimited) setrlimit(RLIMIT_MEMLOCK, &limit);
  return locked;
}

bool has_locked_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmLck:") {
  }
  uint64_t kilobytes = 0;
  status >> kilobytes;
  return kilobytes > 0;
}

int64_t throttled_us_per_period() {
  int64_t runtime_us = -1, period_us = 0;
  std::ifstream("/proc/sys/kernel/sched_rt_runtime_us") >> runtime_us;
  std::ifstream("/proc/sys/kernel/sched_rt_period_us") >> period_us;
  return runtime_us < 0 ? 0 : period_us - runtime_us;
}

}  // namespace

Realtime::Realtime(const Settings& settings)
    : priority(static_cast<int>(settings.integer("realtime.priority"))),
      spin(settings.flag("realtime.spin")),
      lock_memory(settings.flag("realtime.lock_memory")) {
  const auto present = static_cast<size_t>(sysconf(_SC_NPROCESSORS_CONF));
  for (const double core : settings.numbers("realtime.cores")) {
    if (static_cast<size_t>(core) >= present || std::ranges::count(cores, static_cast<int>(core)) > 0) {
      settings.fail("realtime.cores",
                    fmt::format("found core {}, expected different cores from 0 to {}", core, present - 1));
    }
    cores.push_back(static_cast<int>(core));
  }
  const auto threads = static_cast<size_t>(settings.integer("cpu.threads"));
  if (!cores.empty() && cores.size() < threads) {
    settings.fail("realtime.cores", fmt::format("found {} cores, expected one for each of the {} cpu.threads",
                                                cores.size(), threads));
  }
  if (spin && priority > 0 && (cores.empty() || cores.size() == present)) {
    settings.fail("realtime.priority",
                  "found it with realtime.spin, which starves all else on a core, expected realtime.cores "
                  "that leave a core free");
  }
}

ThreadPlacement Realtime::place_this_thread(size_t member) const {
  const char* name = member == 0 ? "aortc-loop" : "aortc-worker";
  ThreadPlacement placement{.name = name};
  const bool pinned = member < cores.size() && run_on({cores[member]});
  if (member < cores.size() && !pinned) {
    placement.refusals.push_back(
        fmt::format("realtime.cores: {} cannot have core {} ({}); choose one that is online and within the "
                    "unit's AllowedCPUs=",
                    name, cores[member], last_error()));
  }
  sched_param scheduling{.sched_priority = priority};
  if (priority > 0 && spin && !pinned) {
    placement.refusals.push_back(
        fmt::format("realtime.priority: {} goes without, since it spins and has no core of its own", name));
  } else if (priority > 0 && sched_setscheduler(0, SCHED_FIFO, &scheduling) != 0) {
    placement.refusals.push_back(
        fmt::format("realtime.priority: {} cannot have priority {} ({}); set LimitRTPRIO=99 in the unit, or "
                    "rtprio in /etc/security/limits.conf",
                    name, priority, last_error()));
  }
  placement.cores = allowed_cores();
  if (sched_getparam(0, &scheduling) == 0) placement.priority = scheduling.sched_priority;
  return placement;
}

bool Realtime::prepare_process(std::vector<std::string>& refusals) const {
  if (const int64_t stopped_us = spin && priority > 0 ? throttled_us_per_period() : 0; stopped_us > 0) {
    refusals.push_back(fmt::format(
        "realtime.priority: the kernel stops a spinning real-time thread for {} ms at a time; run sysctl "
        "kernel.sched_rt_runtime_us=-1, or leave the priority out",
        stopped_us / 1000));
  }
  if (!lock_memory) return false;
  if (lock_all_memory() && has_locked_memory()) return true;
  refusals.emplace_back(
      "realtime.lock_memory: memory cannot be locked without limit; set LimitMEMLOCK=infinity in the unit, "
      "or memlock to unlimited in /etc/security/limits.conf");
  return false;
}

bool run_on(const std::vector<int>& cores) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int core : cores) CPU_SET(core, &set);
  return sched_setaffinity(0, sizeof set, &set) == 0;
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

}  // namespace aortc
