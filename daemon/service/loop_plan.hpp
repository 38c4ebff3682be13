#pragma once

#include <span>

#include "daemon/control/change_store.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "transport/wiring.hpp"

namespace aortc {

// All that is decided about a loop before anything is opened. Throws as compile() and EngineChoice do.
struct LoopPlan {
  LoopPlan(LoadSettings load_settings, Settings starting_settings);

  LoadSettings load;
  Settings settings;
  std::shared_ptr<const Parameters> parameters;
  Wiring wiring;
  EngineChoice engine;
};

// Of several, it checks that they can share a process, and gives each its own part of its GPU.
std::vector<LoopPlan> plan_loops(std::span<const LoadSettings> loads);

struct RunPlan {
  std::vector<LoopPlan> loops;
  std::vector<std::unique_ptr<ChangeStore>> changes;  // for each loop
};

// The same for loops that are to run, which also takes up the live changes that their last runs left.
RunPlan plan_run(std::span<const LoadSettings> loads);

}  // namespace aortc
