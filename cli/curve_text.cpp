#include "cli/curve_text.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>

namespace aortc {
namespace {

constexpr int kMarginColumns = 9;  // "-100 dB |"
constexpr int kFooterRows = 3;     // the axis, its labels and the legend

// Rows lie at whole multiples of a round step, so that one of them is exactly 0 dB.
struct DecibelAxis {
  double step_db = 1;
  int top = 0, bottom = 0;  // in steps

  int rows() const { return top - bottom + 1; }
  int row_of(double decibels) const { return top - static_cast<int>(std::lround(decibels / step_db)); }
};

DecibelAxis decibel_axis(std::span<const DecibelCurve> curves, int most_rows) {
  double lowest_db = -3;
  double highest_db = 3;
  for (const DecibelCurve& curve : curves) {
    for (const double decibels : curve.decibels) {
      if (!std::isfinite(decibels)) continue;
      lowest_db = std::min(lowest_db, decibels);
      highest_db = std::max(highest_db, decibels);
    }
  }
  for (double step_db = 1;; ++step_db) {
    const DecibelAxis axis{step_db, static_cast<int>(std::lround(highest_db / step_db)),
                           static_cast<int>(std::lround(lowest_db / step_db))};
    if (axis.rows() <= most_rows) return axis;
  }
}

struct FrequencyAxis {
  double first_hz, last_hz;
  int columns;

  int column_of(double hz) const {
    return static_cast<int>(
        std::lround(std::log(hz / first_hz) / std::log(last_hz / first_hz) * (columns - 1)));
  }
};

// The axis, and under it the labels of 1, 2 and 5 in each decade that have room.
std::vector<std::string> frequency_lines(const FrequencyAxis& axis) {
  std::string rule = std::string(kMarginColumns - 1, ' ') + '+' + std::string(axis.columns, '-');
  std::string labels = fmt::format("{:>{}}", "Hz", kMarginColumns - 2);
  for (auto decade = static_cast<int>(std::floor(std::log10(axis.first_hz)));
       decade <= std::log10(axis.last_hz); ++decade) {
    for (const int factor : {1, 2, 5}) {
      const double hz = factor * std::pow(10.0, decade);
      if (hz < axis.first_hz || hz > axis.last_hz) continue;
      const std::string label = fmt::format("{:g}", hz);
      const size_t tick = kMarginColumns + axis.column_of(hz);
      const size_t start = std::min(tick - label.size() / 2, rule.size() - label.size());
      if (start <= labels.size()) continue;
      rule[tick] = '+';
      labels.append(start - labels.size(), ' ').append(label);
    }
  }
  return {rule, labels};
}

}  // namespace

std::vector<std::string> draw_curves(std::span<const double> hz, std::span<const DecibelCurve> curves,
                                     int columns, int rows) {
  constexpr int kFewestColumns = 40;
  constexpr int kFewestRows = 8;
  if (hz.size() < 2 || columns < kFewestColumns || rows < kFewestRows) return {};
  const FrequencyAxis across{hz.front(), hz.back(), columns - kMarginColumns};
  const DecibelAxis down = decibel_axis(curves, rows - kFooterRows);

  std::vector<std::string> lines;
  for (int step = down.top; step >= down.bottom; --step)
    lines.push_back(fmt::format("{:4.0f} dB |{}", step * down.step_db,
                                std::string(across.columns, step == 0 ? '-' : ' ')));
  std::string legend(kMarginColumns, ' ');
  for (const DecibelCurve& curve : curves) {
    legend += fmt::format("{} {}   ", curve.mark, curve.name);
    const auto mark = [&](int column, double decibels) {
      if (std::isfinite(decibels)) lines[down.row_of(decibels)][kMarginColumns + column] = curve.mark;
    };
    for (size_t at = 0; at < hz.size(); ++at) {
      const int column = across.column_of(hz[at]);
      mark(column, curve.decibels[at]);
      if (!curve.is_joined || at == 0) continue;
      const int before = across.column_of(hz[at - 1]);
      for (int between = before + 1; between < column; ++between) {
        const double share = static_cast<double>(between - before) / (column - before);
        mark(between, std::lerp(curve.decibels[at - 1], curve.decibels[at], share));
      }
    }
  }
  std::ranges::move(frequency_lines(across), std::back_inserter(lines));
  lines.push_back(std::move(legend));
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

}  // namespace aortc
