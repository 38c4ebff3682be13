#pragma once

#include "bench/qualify/findings.hpp"

namespace aortc::qualify {

// Every report begins so.
inline constexpr std::string_view kPageStart = "<!DOCTYPE html>\n<!-- aortc qualify -->\n";

// HTML that needs no other file, and has no script.
std::string page_of(const Findings& findings);

}  // namespace aortc::qualify
