// All that the rest of the program knows of the GPU. No CUDA appears here.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "pipeline/engine.hpp"

namespace aortc {

// How the one list of kernels is run.
enum class Launch {
  while_node,  // persistent: the body of a conditional node
  tail,        // persistent: the graph launches itself from the device
  host,        // the host launches the graph for each frame
  stream,      // the host launches each kernel for each frame
};

inline constexpr std::string_view kLaunchNames[] = {"while", "tail", "host", "stream"};

inline std::string_view name_of(Launch launch) { return kLaunchNames[static_cast<size_t>(launch)]; }

inline std::optional<Launch> launch_named(std::string_view name) {
  for (size_t at = 0; at < std::size(kLaunchNames); ++at) {
    if (kLaunchNames[at] == name) return static_cast<Launch>(at);
  }
  return std::nullopt;
}

struct GraphOptions {
  int device = 0;
  Launch launch = Launch::while_node;
};

// Why the graph engine cannot run here, or nothing if it can.
std::optional<std::string> graph_obstacle(const GraphOptions& options);

struct GpuInfo {
  std::string name;
  std::string pci_address;  // as under /sys/bus/pci/devices
  int driver_version = 0;   // the CUDA version that it supports: 13000 for 13.0
  bool display_watchdog = false;
};

// Nothing where there is no such GPU, no driver, or no CUDA in this build.
std::optional<GpuInfo> gpu_info(int device);

// One at a time in a process: beside a persistent graph, CUDA's set-up and clean-up calls never return.
std::unique_ptr<Engine> make_graph_engine(const Parameters& parameters, const GraphOptions& options);

}  // namespace aortc
