#pragma once

#include <span>

#include "daemon/engine_choice.hpp"
#include "daemon/wiring.hpp"

namespace aortc {

// All that is decided about a loop before anything is opened. Throws as compile() and EngineChoice do.
struct LoopPlan {
  explicit LoopPlan(LoadSettings load_settings);

  LoadSettings load;
  Settings settings;
  std::shared_ptr<const Parameters> parameters;
  Wiring wiring;
  EngineChoice engine;
};

// Of several, it checks that they can share a process, and gives each its own part of its GPU.
std::vector<LoopPlan> plan_loops(std::span<const LoadSettings> loads);

}  // namespace aortc
