#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/node/node.hpp"
#include "gpu/gpu.hpp"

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
  std::string engine = "auto";
  GraphOptions graph;
  Cores cores;  // empty if the loop is not pinned
  bool spin = false;
  int64_t deadline_ns = 1'000'000;
};

// Cores, isolation, governor, idle states, real-time throttling and locked memory.
std::vector<Finding> check_host(const Node& node, const Needs& needs);

// Driver, display watchdog, other users, PCIe link and NUMA, given the GPU and what keeps the engine from it.
std::vector<Finding> check_gpu(const Node& node, const Needs& needs, const std::optional<GpuInfo>& gpu,
                               const std::optional<std::string>& obstacle);

}  // namespace aortc::doctor
