// The general recursive filter, which acts on each output by itself: see docs/control-laws.md.
#pragma once

#include "pipeline/control/control_law.hpp"

namespace aortc {

extern const ControlLaw kIirLaw;

// Where a filter's taps come from, and what is asked of them.
struct FilterKeys {
  std::string_view numerator, denominator;
  size_t highest_order = kMaxFilterOrder;
  bool must_be_stable = true;
};

// Replaces the taps in `control`, and scales its gain. Throws InputError.
void set_filter_taps(const Settings& settings, const FilterKeys& keys, ControlParameters& control);
// The same filters as polynomials, one for each gain.
std::vector<TransferFunction> filter_functions(const Settings& settings, const FilterKeys& keys,
                                               std::span<const float> gains);

// The polynomial starts with its highest power, whose coefficient is not 0. A root within kPoleTolerance of
// the circle counts as inside.
bool roots_within_unit_circle(std::vector<double> polynomial);

}  // namespace aortc
