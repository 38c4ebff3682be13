// Draws curves of decibels against a logarithmic frequency as text for a terminal.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace aortc {

struct DecibelCurve {
  std::string name;
  char mark;
  bool is_joined;  // by straight lines between its points
  std::vector<double> decibels;
};

// Returns at most `rows` lines, each at most `columns` wide, or none if there is no room or nothing to draw.
// The frequencies are positive and rise. A later curve covers an earlier one, and values that are not finite
// are left out.
std::vector<std::string> draw_curves(std::span<const double> hz, std::span<const DecibelCurve> curves,
                                     int columns, int rows);

}  // namespace aortc
