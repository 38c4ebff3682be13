#include "cli/histogram_text.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace aortc {

std::string duration_text(double microseconds) {
  const auto three_figures = [](double value, const char* unit) {
    return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : (value < 99.95 ? 1 : 0), unit);
  };
  if (microseconds < 999.5) return three_figures(microseconds, "us");
  return microseconds < 999.5e3 ? three_figures(microseconds / 1e3, "ms")
                                : three_figures(microseconds / 1e6, "s");
}

std::vector<std::string> draw_histogram(const nlohmann::json& histogram, int columns, int rows) {
  constexpr double kShortestUs = 0.01;
  constexpr int kLabelColumns = 25;
  auto bins = histogram.at("bins").get<std::vector<std::pair<double, uint64_t>>>();
  if (const auto overflow = histogram.value("overflow", uint64_t{0})) {
    bins.emplace_back(histogram.at("max_us").get<double>(), overflow);
  }
  if (bins.empty()) return {"no frames yet"};
  for (auto& [edge_us, count] : bins) edge_us = std::max(edge_us, kShortestUs);

  std::ranges::sort(bins);
  const double first_us = bins.front().first;
  const double span = std::log(bins.back().first / first_us);
  // No bar is narrower than about two bins, or some would be empty for no reason.
  const int bars = std::clamp(static_cast<int>(span / 0.016), 1, std::max(rows, 1));
  std::vector<uint64_t> counts(bars);
  for (const auto& [edge_us, count] : bins) {
    const double position = span > 0 ? std::log(edge_us / first_us) / span : 0;
    counts[std::clamp(static_cast<int>(std::ceil(position * bars)) - 1, 0, bars - 1)] += count;
  }

  const double longest = std::log1p(static_cast<double>(std::max<uint64_t>(std::ranges::max(counts), 1)));
  std::vector<std::string> lines;
  for (int bar = 0; bar < bars; ++bar) {
    const double share = std::log1p(static_cast<double>(counts[bar])) / longest;
    const auto length = static_cast<size_t>(std::ceil(share * std::max(columns - kLabelColumns, 1)));
    lines.push_back(fmt::format("<= {:>8} {:>10} | {}",
                                duration_text(first_us * std::exp(span * (bar + 1) / bars)), counts[bar],
                                std::string(length, '#')));
  }
  return lines;
}

}  // namespace aortc
