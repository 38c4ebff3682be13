// Renders the findings of `aortc qualify` as an HTML report.
#pragma once

#include "bench/qualify/findings.hpp"

namespace aortc::qualify {

// Every report begins with this text, by which an earlier report is recognised as safe to replace.
inline constexpr std::string_view kPageStart = "<!DOCTYPE html>\n<!-- aortc qualify -->\n";

// The page needs no other file, and has no script.
std::string page_of(const Findings& findings);

}  // namespace aortc::qualify
