#include "bench/qualify/tail_plot.hpp"

#include <spdlog/fmt/fmt.h>

#include <cmath>

namespace aortc::qualify {
namespace {

constexpr double kLeftPx = 70, kRightPx = 760, kTopPx = 24, kBottomPx = 330;
// These colours stay distinct with the common kinds of colour blindness. Lines that reuse one are dashed.
constexpr std::string_view kColours[] = {"#222222", "#0072b2", "#d55e00", "#009e73",
                                         "#cc79a7", "#e69f00", "#56b4e9"};

// Whole decades, from 10^low to 10^high.
struct LogAxis {
  int low, high;
  double low_px, high_px;

  double place_px(double value) const {
    return low_px + (std::log10(value) - low) / (high - low) * (high_px - low_px);
  }
};

double to_us(int64_t duration_ns) { return static_cast<double>(std::max<int64_t>(duration_ns, 1)) / 1e3; }

std::string grid(const LogAxis& times, const LogAxis& shares) {
  std::string svg;
  for (int decade = times.low; decade <= times.high; ++decade) {
    const double time_us = std::pow(10, decade);
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4:g} {5}</text>)",
        times.place_px(time_us), kTopPx, kBottomPx, kBottomPx + 18, decade < 3 ? time_us : time_us / 1e3,
        decade < 3 ? "us" : "ms");
  }
  for (int decade = shares.low; decade <= shares.high; ++decade) {
    svg += fmt::format(
        R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
        shares.place_px(std::pow(10, decade)), kLeftPx, kRightPx, kLeftPx - 8,
        decade == 0 ? "all" : fmt::format("1e{}", decade));
  }
  return svg +
         fmt::format(
             R"(<text x="{}" y="{}" text-anchor="middle">time from a frame's being due to its command</text>)"
             R"svg(<text transform="translate(16 {}) rotate(-90)" text-anchor="middle">share of frames that took longer</text>)svg",
             (kLeftPx + kRightPx) / 2, kBottomPx + 40, (kTopPx + kBottomPx) / 2);
}

// Steps of under a pixel are left out. Skipped frames count as infinitely late, so they extend the line to
// the right edge.
std::string staircase(const bench::InputTrace& trace, const LogAxis& times, const LogAxis& shares) {
  std::vector<int64_t> delays_ns = trace.delays_ns;
  std::ranges::sort(delays_ns);
  const auto frames = static_cast<double>(delays_ns.size() + trace.skipped);
  double last_x_px = kLeftPx, last_y_px = kTopPx;
  std::string path = fmt::format("M{} {}", kLeftPx, kTopPx);
  for (size_t at = 0; at < delays_ns.size(); ++at) {
    const double longer = frames - static_cast<double>(at + 1);
    const double x_px = times.place_px(to_us(delays_ns[at])),
                 y_px = longer > 0 ? shares.place_px(longer / frames) : kBottomPx;
    if (y_px - last_y_px < 1 && x_px - last_x_px < 1 && at + 1 < delays_ns.size()) continue;
    path += fmt::format("H{:.1f}V{:.1f}", last_x_px = x_px, last_y_px = y_px);
  }
  return trace.skipped > 0 ? path + fmt::format("H{}", kRightPx) : path;
}

}  // namespace

std::string tail_plot(std::span<const Tail> tails, int64_t deadline_ns) {
  int64_t least_ns = deadline_ns, most_ns = deadline_ns;
  size_t most_frames = 1;
  for (const Tail& tail : tails) {
    most_frames = std::max(most_frames, tail.trace->delays_ns.size() + tail.trace->skipped);
    for (const int64_t delay_ns : tail.trace->delays_ns) {
      least_ns = std::min(least_ns, delay_ns);
      most_ns = std::max(most_ns, delay_ns);
    }
  }
  const auto decade_of = [](double value) { return static_cast<int>(std::floor(std::log10(value))); };
  const LogAxis times{decade_of(to_us(least_ns)), decade_of(to_us(most_ns)) + 1, kLeftPx, kRightPx};
  const LogAxis shares{-decade_of(static_cast<double>(most_frames)) - 1, 0, kBottomPx, kTopPx};

  std::string svg = R"(<svg viewBox="0 0 940 380" role="img" aria-label="Tails of the response time">)" +
                    grid(times, shares);
  svg += fmt::format(
      R"(<path class="deadline" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">deadline</text>)",
      times.place_px(to_us(deadline_ns)), kTopPx, kBottomPx, kTopPx - 8);
  for (size_t at = 0; at < tails.size(); ++at) {
    const double legend_px = kTopPx + 6 + 22 * static_cast<double>(at);
    svg += fmt::format(
        R"(<path class="tail" stroke="{0}" stroke-dasharray="{1}" d="{2}M{3} {4}h24"/><text x="{5}" y="{4}" dy="4">{6}</text>)",
        kColours[at % std::size(kColours)], at < std::size(kColours) ? "none" : "6 3",
        staircase(*tails[at].trace, times, shares), kRightPx + 20, legend_px, kRightPx + 52, tails[at].label);
  }
  return svg + "</svg>\n";
}

}  // namespace aortc::qualify
