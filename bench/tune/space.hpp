// The search space of `aortc tune`: the engines that can run here, and the values to try for their settings.
// See "What is searched" in docs/timing.md.
#pragma once

#include <vector>

#include "daemon/tuning/tuning.hpp"

namespace aortc::tune {

// Which engines this machine can run with the given settings, and with what resources.
struct MachineCapabilities {
  // Surveys in a child process, since that may start CUDA. Throws if the configured engine cannot run.
  static MachineCapabilities take(const Settings& settings, const Parameters& parameters,
                                  int64_t deadline_ns);

  TuningTarget target;
  std::string default_engine;
  bool resident_runs = false;
  std::vector<std::string> launches;  // with which the graph runs
  int multiprocessors = 0;
  size_t cores = 1;  // for the loop's threads
};

struct Axis {
  std::string key;
  std::vector<Value> values;  // other than the one to start from
};

// The candidates of one engine: a starting point, and the settings to vary from there.
struct EngineSearchSpace {
  Knobs start;
  std::vector<Axis> axes;
};

// The first family starts from the default. A key that the settings give is not varied.
std::vector<EngineSearchSpace> families_for(const Settings& settings, const MachineCapabilities& survey);

}  // namespace aortc::tune
