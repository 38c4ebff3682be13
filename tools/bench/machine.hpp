#pragma once

#include <optional>
#include <string>
#include <vector>

namespace aortc::bench {

struct Machine {
  explicit Machine(int gpu_device);

  std::string cpu;
  size_t cores;  // that this process may use
  std::optional<std::string> gpu;
};

// The cores that this thread may run on, in rising order.
std::vector<int> allowed_cores();

// While it lives, this thread and those that it starts stay off the given cores, if there are any others.
class KeepOffCores {
 public:
  explicit KeepOffCores(const std::vector<int>& cores);
  ~KeepOffCores();
  KeepOffCores(const KeepOffCores&) = delete;
  KeepOffCores& operator=(const KeepOffCores&) = delete;

 private:
  const std::vector<int> before_ = allowed_cores();
};

}  // namespace aortc::bench
