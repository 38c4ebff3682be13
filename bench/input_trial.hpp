// Runs one trial of `aortc bench --inputs`, which times the loop on each kind of hard input.
#pragma once

#include "bench/report.hpp"

namespace aortc::bench {

// The key whose choices --method takes.
inline constexpr std::string_view kMethodKey = "sensors.*.centroid.method";

// Returns a row for each input. Throws if the engine fails, or unless the `clipping` input clips every
// actuator and the others clip none.
std::vector<Row> run_input_trial(const Trial& trial, const Workload& workload, Progress& progress);

}  // namespace aortc::bench
