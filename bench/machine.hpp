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
