// Applies a `tuning` file to the keys that the settings leave unset, if it is valid for this machine and
// loop.
#pragma once

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// Names the engine that the settings select without their tuning. Throws std::runtime_error if that engine
// cannot run.
using EngineOf = std::string (*)(Settings settings);

struct TunedSettings {
  // A tuning that is not valid here is ignored whole, with a warning. Throws InputError for a damaged one.
  // `compiled` may be null.
  TunedSettings(Settings given, const Parameters* compiled, EngineOf engine_of);

  Settings settings;
  bool applied = false;
};

// False if the settings name an engine, or a gpu.launch that implies the graph engine.
bool leaves_engine_open(const Settings& settings);

// How many threads can each have a core.
size_t cores_for_loop(const Settings& settings);

}  // namespace aortc
