// What there is to try: see "What is searched" in docs/tuning.md.
#pragma once

#include <vector>

#include "daemon/tuning/tuning.hpp"

namespace aortc::tune {

// What this machine makes of the settings.
struct Survey {
  // In a child process, since it may start CUDA. Throws if the configured engine cannot run.
  static Survey take(const Settings& settings, const Parameters& parameters, int64_t deadline_ns);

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

// One engine.
struct Family {
  Knobs start;
  std::vector<Axis> axes;
};

// The first starts from the default. A key that the settings give keeps its value.
std::vector<Family> families_for(const Settings& settings, const Survey& survey);

}  // namespace aortc::tune
