#pragma once

#include "config/settings.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

// The engine that settings come to without their tuning. Throws std::runtime_error if it cannot run.
using EngineOf = std::string (*)(Settings settings);

// The settings, with what their `tuning` file gives for the keys that they leave open.
struct TunedSettings {
  // Warns of a tuning that does not hold here, and applies none of it. Throws InputError for a damaged one.
  // `compiled` may be null.
  TunedSettings(Settings given, const Parameters* compiled, EngineOf engine_of);

  Settings settings;
  bool applied = false;
};

// False if the settings name one, or a launch that asks for the graph.
bool leaves_engine_open(const Settings& settings);

// How many threads can each have a core.
size_t cores_for_loop(const Settings& settings);

}  // namespace aortc
