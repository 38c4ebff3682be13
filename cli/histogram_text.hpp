// Formats durations and timing histograms as text for a terminal.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace aortc {

// Three figures and a unit: "12.3 us", "1.25 ms".
std::string duration_text(double microseconds);

// A published histogram as at most `rows` bars, each line at most `columns` wide. Both axes are
// logarithmic, so that one late frame shows beside a million punctual ones.
std::vector<std::string> draw_histogram(const nlohmann::json& histogram, int columns, int rows);

}  // namespace aortc
