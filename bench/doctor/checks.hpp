// The checks that `aortc doctor` makes of the host and the GPU, and the findings that they return.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/node/node.hpp"
#include "config/engines.hpp"
#include "gpu/gpu.hpp"
#include "transport/link/link.hpp"

namespace aortc::doctor {

enum class Level {
  ok,
  note,  // could not be checked, or matters only in some set-ups
  warn,  // will cost latency
  fail,  // the loop will not start
};

struct Finding {
  Level level;
  std::string topic;
  std::string found;
  std::string advice;  // what to change; never empty for warn and fail
};

// What the loop will ask of the node.
struct Needs {
  std::optional<EngineKind> engine;  // none for `auto`
  GraphOptions graph;
  Cores cores;  // empty if the loop is not pinned
  bool spin = false;
  bool has_setup_fault = false;  // see gpu_setup_fault()
  int64_t deadline_ns = 1'000'000;
};

// Checks the cores, their isolation, governor and idle states, real-time throttling and locked memory.
std::vector<Finding> check_host(const Node& node, const Needs& needs);

// Checks the socket's buffer and the route's MTU, for a camera that sends datagrams.
std::vector<Finding> check_camera_network(const Node& node, const std::string& sensor,
                                          const DatagramNeeds& needs);

// Checks the driver, the display watchdog, other users, the PCIe link and NUMA. `obstacle` is the reason why
// the engine cannot run, if there is one.
std::vector<Finding> check_gpu(const Node& node, const Needs& needs, const std::optional<GpuInfo>& gpu,
                               const std::optional<std::string>& obstacle);

}  // namespace aortc::doctor
