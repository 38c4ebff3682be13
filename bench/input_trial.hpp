// `bench --inputs`.
#pragma once

#include "bench/report.hpp"

namespace aortc::bench {

inline constexpr std::string_view kMethods[] = {"cog", "weighted_cog", "brightest", "correlation",
                                                "matched_filter"};

// A row for each input. Throws if the engine fails, or if the wrong inputs clip the mirror.
std::vector<Row> run_input_trial(const Trial& trial, const Workload& workload);

}  // namespace aortc::bench
