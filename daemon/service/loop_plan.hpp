// Decides each loop's settings, parameters, endpoints and engine before anything is opened.
#pragma once

#include <span>

#include "daemon/control/change_store.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "daemon/ranks/job.hpp"
#include "transport/wiring.hpp"

namespace aortc {

// The constructor throws as compile() and EngineChoice do.
struct LoopPlan {
  LoopPlan(LoadSettings load_settings, Settings starting_settings, ranks::Group* ranks = nullptr);

  LoadSettings load;
  Settings settings;
  std::shared_ptr<const Parameters> parameters;
  Wiring wiring;
  EngineChoice engine;
};

// Plans a loop for each configuration. If there are several, it checks that they can share a process, and
// gives each its own partition of its GPU.
std::vector<LoopPlan> plan_loops(std::span<const LoadSettings> loads);

struct RunPlan {
  std::vector<LoopPlan> loops;
  std::vector<std::unique_ptr<ChangeStore>> changes;  // for each loop
};

// Does what plan_loops() does, and also resumes the live changes that the loops' last runs left. `ranks` is
// null in a single process.
RunPlan plan_run(std::span<const LoadSettings> loads, ranks::Group* ranks);

}  // namespace aortc
