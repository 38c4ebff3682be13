// Describes the CPU and the GPU that a measurement ran on, for its report.
#pragma once

#include <optional>
#include <string>

namespace aortc::bench {

struct Machine {
  explicit Machine(int gpu_device);

  std::string cpu;
  size_t cores;  // that this process may use
  std::optional<std::string> gpu;
};

}  // namespace aortc::bench
