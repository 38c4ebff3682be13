// Aggressors are background loads (CPU, memory, GPU, telemetry) that run beside a loop to disturb its timing.
// See "Neighbours" in docs/timing.md.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "daemon/engines/engine_choice.hpp"

namespace aortc::bench {

// Make it on a thread that keeps off the loop's cores, before the loop is launched. Destroy it after the
// loop, which may be keeping its threads from their cores.
class Aggressor {
 public:
  virtual ~Aggressor() = default;
  // Starts the load, and returns once it is at work. The loop must have been launched.
  virtual void start() = 0;
  // Returns how many rounds of its work it has done. Throws if it failed.
  virtual uint64_t stop() = 0;
};

struct AggressorTarget {
  const Settings& settings;
  const EngineChoice& engine;
  std::string telemetry_endpoint;
  std::vector<int> cores;  // that any process may use, the loop's among them
  uint64_t frames;
};

struct AggressorKind {
  std::string_view name, meaning;
  bool needs_gpu;
  std::unique_ptr<Aggressor> (*make)(const AggressorTarget& victim);

  // Returns why the aggressor cannot run beside this engine, or nothing if it can.
  std::optional<std::string> obstacle(const EngineChoice& engine) const;
};

std::span<const AggressorKind> aggressor_kinds();
// Returns the names of all kinds, separated by commas.
std::string aggressor_names();
// Throws an InputError that names `flag` if there is no such aggressor.
const AggressorKind& aggressor_named(std::string_view flag, std::string_view name);

// Keeps the GPU busy until a signal arrives. The `gpu-process` aggressor runs this in its child process.
int disturb_gpu(int device);

}  // namespace aortc::bench
