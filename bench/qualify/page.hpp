// Renders the findings of `aortc qualify` as an HTML report.
#pragma once

#include "bench/qualify/findings.hpp"

namespace aortc::qualify {

// The page needs no other file, and has no script.
std::string page_of(const Findings& findings);

}  // namespace aortc::qualify
