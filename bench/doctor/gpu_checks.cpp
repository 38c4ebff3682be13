// The GPU checks of `aortc doctor`, declared in checks.hpp.
#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "bench/doctor/checks.hpp"

namespace aortc::doctor {
namespace {

Finding check_driver(const Needs& needs, const std::optional<GpuInfo>& gpu,
                     const std::optional<std::string>& obstacle) {
  std::string found;
  if (gpu) {
    found = fmt::format("{} at {}, with a driver for CUDA {}.{}", gpu->name, gpu->pci_address,
                        gpu->driver_version / 1000, gpu->driver_version % 1000 / 10);
  }
  if (!obstacle) return {Level::ok, "driver", found};
  const EngineSpec& engine = engine_spec(needs.engine.value_or(EngineKind::graph));
  found += fmt::format("{}the {} engine cannot run: {}", gpu ? "; " : "", engine.name, *obstacle);
  const std::string remedy = fmt::format(
      "for {} it needs a build with CUDA, {}NVIDIA's driver, and a card of compute capability 8.0 or above "
      "with no display",
      engine.name, engine.kind == EngineKind::graph ? "cuBLAS, " : "");
  if (needs.engine) return {Level::fail, "driver", found, "set engine: cpu; " + remedy};
  // A machine with NVIDIA's driver was surely meant to use its GPU.
  return {needs.has_setup_fault ? Level::warn : Level::note, "driver", found,
          "engine: auto will take cpu; " + remedy};
}

Finding check_watchdog(const Needs& needs, const GpuInfo& gpu) {
  if (!gpu.display_watchdog) return {Level::ok, "display", "no display watchdog"};
  const bool persistent = is_persistent(needs.graph.launch);
  return {Level::warn, "display", "the GPU drives a display, and has a watchdog on its kernels",
          fmt::format("move the display to another GPU{}",
                      persistent && needs.engine != EngineKind::resident ? ", or set gpu.launch: host" : "")};
}

Finding check_users(const Node& node, const GpuInfo& gpu) {
  const std::string minor =
      node.word("proc/driver/nvidia/gpus/" + gpu.pci_address + "/information", "Device Minor");
  if (minor.empty())
    return {Level::note, "GPU users", "the driver does not name its device", "see nvidia-smi"};
  const std::string device = "/dev/nvidia" + minor;
  const std::string self = node.link("proc/self");
  std::vector<std::string> users;
  for (const auto& process : node.numbered("proc")) {
    const std::string pid = process.filename(), name = node.text(process / "comm");
    // The persistence daemon only keeps the driver loaded. The kernel cuts its name short.
    if (pid == self || name == "nvidia-persiste") continue;
    if (std::ranges::any_of(node.numbered(process / "fd"),
                            [&](const auto& descriptor) { return node.link(descriptor) == device; })) {
      users.push_back(fmt::format("{} ({})", name, pid));
    }
  }
  if (!users.empty()) {
    return {Level::warn, "GPU users", fmt::format("{} is open in {}", device, fmt::join(users, ", ")),
            "stop all but the loop, or give it another gpu.device: processes take turns on a GPU"};
  }
  if (node.word("proc/self/status", "Uid") != "0") {
    return {Level::note, "GPU users", "none among this user's processes",
            "run doctor as root to see them all"};
  }
  return {Level::ok, "GPU users", "no other process has " + device + " open"};
}

Finding check_link(const Node& node, const std::filesystem::path& card) {
  const auto lanes = node.number(card / "current_link_width"),
             most_lanes = node.number(card / "max_link_width");
  const auto speed = node.number(card / "current_link_speed"),
             top_speed = node.number(card / "max_link_speed");
  if (!lanes || !most_lanes || !speed || !top_speed) return {Level::note, "PCIe", "the kernel does not say"};
  const std::string link = fmt::format("x{:g} at {:g} GT/s", *lanes, *speed);
  if (*lanes >= *most_lanes && *speed >= *top_speed) return {Level::ok, "PCIe", link};

  const std::string found =
      fmt::format("{}, though the card can do x{:g} at {:g} GT/s", link, *most_lanes, *top_speed);
  // The card's folder is a link into the folder of the port that it is plugged into.
  const double slot_speed = node.number(card / "../max_link_speed").value_or(*top_speed);
  if (*lanes < *most_lanes || slot_speed < *top_speed) {
    return {Level::warn, "PCIe", found, "move the card to a slot of its full width and speed"};
  }
  return {Level::note, "PCIe", found, "an idle GPU slows its link, so look again while the loop runs"};
}

Finding check_numa(const Node& node, const std::filesystem::path& card, const Cores& pinned) {
  const Cores near = node.cores(card / "local_cpulist");
  if (near.empty()) return {Level::note, "NUMA", "the kernel does not say which cores are near the GPU"};
  const Cores far = without(pinned.empty() ? node.cores("sys/devices/system/cpu/online") : pinned, near);
  if (far.empty()) return {Level::ok, "NUMA", "the loop runs on the GPU's own node"};
  return {Level::warn, "NUMA",
          fmt::format("the loop may run on {}, on another node than the GPU", name_cores(far)),
          fmt::format("choose realtime.cores from {}, and give the unit NUMAPolicy=preferred and NUMAMask={}",
                      format_cores(near), node.text(card / "numa_node"))};
}

}  // namespace

std::vector<Finding> check_gpu(const Node& node, const Needs& needs, const std::optional<GpuInfo>& gpu,
                               const std::optional<std::string>& obstacle) {
  if (!gpu) return {check_driver(needs, gpu, obstacle)};
  const std::filesystem::path card = "sys/bus/pci/devices/" + gpu->pci_address;
  return {check_driver(needs, gpu, obstacle), check_watchdog(needs, *gpu), check_users(node, *gpu),
          check_link(node, card), check_numa(node, card, needs.cores)};
}

}  // namespace aortc::doctor
