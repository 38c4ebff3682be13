// The command-line options and checks that `aortc sim` and `aortc demo` share.
#pragma once

#include "cli/key_use.hpp"
#include "simulator/telescope.hpp"

namespace aortc::sim {

void declare_conditions(Command& command, Conditions& conditions);
// The simulator plays only the cameras and the mirrors, so it ignores the keys of the loop itself.
KeyUse simulator_key_use();

// These throw InputError.
void check_conditions(const Conditions& conditions);
// Like `compile`, but also checks the wiring and that every sensor has a geometry to simulate.
Parameters compile_for_simulation(const Settings& settings);

std::string describe(const Parameters& parameters, const Conditions& conditions);

}  // namespace aortc::sim
