// The host checks of `aortc doctor`, declared in checks.hpp.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "bench/doctor/checks.hpp"

namespace aortc::doctor {
namespace {

constexpr double kSlowWakeUs = 10;

std::filesystem::path cpu_path(std::string_view name) {
  return std::filesystem::path("sys/devices/system/cpu") / name;
}

std::filesystem::path core_path(int core) { return cpu_path(fmt::format("cpu{}", core)); }

Finding check_cores(const Cores& online, const Cores& pinned) {
  if (online.empty()) return {Level::note, "cores", "the kernel does not list its cores"};
  if (pinned.empty()) {
    return {Level::warn, "cores",
            fmt::format("the loop is not pinned, and may move over {}", name_cores(online)),
            "set realtime.cores"};
  }
  if (const Cores missing = without(pinned, online); !missing.empty()) {
    return {Level::fail, "cores", name_cores(missing) + " not online",
            "choose realtime.cores from " + format_cores(online)};
  }
  return {Level::ok, "cores", "the loop is pinned to " + name_cores(pinned)};
}

Finding check_isolation(const Node& node, const Cores& pinned) {
  const auto boot_with = [](const std::string& list) {
    return fmt::format("boot with isolcpus=domain,managed_irq,{0} nohz_full={0} rcu_nocbs={0}", list);
  };
  const Cores isolated = node.cores(cpu_path("isolated"));
  if (pinned.empty() && isolated.empty()) {
    return {Level::warn, "isolation", "no core is isolated",
            boot_with("N") + ", for a core N other than 0, and set realtime.cores: [N]"};
  }
  if (pinned.empty()) {
    return {Level::warn, "isolation", name_cores(isolated) + " isolated, but not given to the loop",
            fmt::format("set realtime.cores: [{}]", *isolated.begin())};
  }
  Cores wanted = isolated;  // the advice must not undo another program's isolation
  wanted.insert(pinned.begin(), pinned.end());
  const std::string advice = pinned.contains(0) ? "take core 0, which the kernel needs, out of realtime.cores"
                                                : boot_with(format_cores(wanted));
  if (const Cores shared = without(pinned, isolated); !shared.empty()) {
    return {Level::warn, "isolation", "other processes may run on " + name_cores(shared), advice};
  }
  if (const Cores ticking = without(pinned, node.cores(cpu_path("nohz_full"))); !ticking.empty()) {
    return {Level::warn, "isolation", "the timer tick interrupts " + name_cores(ticking), advice};
  }
  return {Level::ok, "isolation", name_cores(pinned) + " isolated, with no timer tick"};
}

Finding check_governor(const Node& node, const Cores& cores) {
  Cores slow;
  std::set<std::string> slow_governors;
  bool known = false;
  for (const int core : cores) {
    const std::string governor = node.text(core_path(core) / "cpufreq/scaling_governor");
    known |= !governor.empty();
    if (governor.empty() || governor == "performance") continue;
    slow.insert(core);
    slow_governors.insert(governor);
  }
  if (!known)
    return {Level::note, "governor", "the kernel does not control the clock, as in a virtual machine"};
  if (slow.empty()) return {Level::ok, "governor", "performance"};
  return {Level::warn, "governor", fmt::format("{} on {}", fmt::join(slow_governors, ", "), name_cores(slow)),
          fmt::format("run cpupower -c {} frequency-set -g performance", format_cores(slow))};
}

Finding check_idle_states(const Node& node, const Cores& cores) {
  Cores sleepy;
  double worst_us = 0;
  bool known = false;
  for (const int core : cores) {
    for (const auto& state : node.numbered(core_path(core) / "cpuidle", "state")) {
      known = true;
      if (node.text(state / "disable") == "1") continue;
      const double wake_us = node.number(state / "latency").value_or(0);
      worst_us = std::max(worst_us, wake_us);
      if (wake_us > kSlowWakeUs) sleepy.insert(core);
    }
  }
  if (!known) return {Level::note, "idle states", "the kernel lists none"};
  if (sleepy.empty())
    return {Level::ok, "idle states", fmt::format("waking takes at most {:g} us", worst_us)};
  return {Level::warn, "idle states",
          fmt::format("waking takes up to {:g} us on {}", worst_us, name_cores(sleepy)),
          fmt::format("run cpupower -c {} idle-set -D {:g}", format_cores(sleepy), kSlowWakeUs + 1)};
}

Finding check_throttling(const Node& node, bool spin) {
  const auto runtime_us = node.number("proc/sys/kernel/sched_rt_runtime_us");
  const auto period_us = node.number("proc/sys/kernel/sched_rt_period_us");
  if (!runtime_us || !period_us) return {Level::note, "throttling", "the kernel does not say"};
  if (*runtime_us < 0 || *runtime_us >= *period_us) {
    return {Level::ok, "throttling", "real-time threads are never stopped"};
  }
  const std::string found =
      fmt::format("a thread that spins under SCHED_FIFO stops for {:g} ms in every {:g}",
                  (*period_us - *runtime_us) / 1000, *period_us / 1000);
  if (!spin) return {Level::ok, "throttling", found + ", but this loop does not spin"};
  return {Level::warn, "throttling", found,
          "keep the normal policy, or run sysctl kernel.sched_rt_runtime_us=-1"};
}

Finding check_locked_memory(const Node& node) {
  const std::string limit = node.word("proc/self/limits", "Max locked memory");
  if (limit == "unlimited") return {Level::ok, "locked memory", "unlimited"};
  const auto bytes = node.number("proc/self/limits", "Max locked memory");
  if (!bytes) return {Level::note, "locked memory", "the kernel does not say"};
  return {Level::note, "locked memory", fmt::format("limited to {:g} MiB in this shell", *bytes / (1 << 20)),
          "aortc@.service lifts the limit; elsewhere, set memlock to unlimited in /etc/security/limits.conf"};
}

}  // namespace

std::vector<Finding> check_host(const Node& node, const Needs& needs) {
  const Cores online = node.cores(cpu_path("online"));
  const Cores& used = needs.cores.empty() ? online : needs.cores;
  return {check_cores(online, needs.cores), check_isolation(node, needs.cores), check_governor(node, used),
          check_idle_states(node, used),    check_throttling(node, needs.spin), check_locked_memory(node)};
}

}  // namespace aortc::doctor
