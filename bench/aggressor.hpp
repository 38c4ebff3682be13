// Bad neighbours for a loop: see "Neighbours" in docs/timing.md.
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
  // For a loop that runs. Returns once it is at work.
  virtual void start() = 0;
  // Returns how many rounds of its work it has done. Throws if it failed.
  virtual uint64_t stop() = 0;
};

struct Victim {
  const Settings& settings;
  const EngineChoice& engine;
  std::string telemetry_endpoint;
  std::vector<int> cores;  // that any process may use, the loop's among them
  uint64_t frames;
};

struct AggressorKind {
  std::string_view name, meaning;
  bool needs_gpu;
  std::unique_ptr<Aggressor> (*make)(const Victim& victim);

  // Why it cannot run beside this engine, if it cannot.
  std::optional<std::string> obstacle(const EngineChoice& engine) const;
};

std::span<const AggressorKind> aggressor_kinds();
// With commas between.
std::string aggressor_names();
// Throws InputError, which names the flag.
const AggressorKind& aggressor_named(std::string_view flag, std::string_view name);

// What `gpu-process` runs in its process, until a signal.
int disturb_gpu(int device);

}  // namespace aortc::bench
