// `aortc sim --calibrate`: computes the references and matrices of the simulated instrument, without a
// daemon.
#pragma once

#include "cli/output_rule.hpp"
#include "simulator/conditions.hpp"

namespace aortc::sim {

// Writes them into the folder NAME.sim beside NAME.yaml: see docs/simulator.md. `most_modes` may be 0 for
// all. Throws InputError.
void calibrate(const ConfigArguments& config, const Conditions& conditions, int64_t most_modes,
               const OutputRule& rule);

}  // namespace aortc::sim
