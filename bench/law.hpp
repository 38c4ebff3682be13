// Sets up each kind of control law so that it does its usual work but gives the integrator's commands. One
// reference can then verify them all.
#pragma once

#include <string_view>
#include <vector>

#include "bench/workload.hpp"

namespace aortc::bench {

// One value of --law. Not all are a `controller.type`: some add a stage to one.
struct LawCase {
  std::string_view name;
  std::string_view label;  // in the table of results
  bool as_filter = false;
  bool pseudo_open_loop = false;
  bool modal = false;
  bool as_adapted = false;  // as long as the longest of adapt's predictors, with a probe and a bias
  bool as_plugin = false;   // the one in `controller.library`, which must be an integrator
};

// The first is the default.
inline constexpr LawCase kLawCases[] = {
    {.name = "integrator"},
    {.name = "iir", .label = "iir", .as_filter = true},
    {.name = "pseudo_open_loop", .label = "pol", .as_filter = true, .pseudo_open_loop = true},
    {.name = "modal", .label = "modal", .modal = true},
    {.name = "predictor", .label = "predictor", .modal = true, .as_adapted = true},
    {.name = "plugin", .label = "plugin", .as_plugin = true},
    {.name = "modal_plugin", .label = "modal plugin", .modal = true, .as_plugin = true},
};

std::vector<std::string_view> law_case_names();
// Returns null for an unknown name.
const LawCase* law_case_named(std::string_view name);

// Replaces the integrator in `settings` with an equivalent law of this kind.
void set_equivalent_law(const LawCase& law, const Shape& shape, Settings& settings);

}  // namespace aortc::bench
