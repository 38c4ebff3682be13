#include "pipeline/checks/growth.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr int64_t kGrowthWindowNs = kSecondNs / 4;
constexpr int64_t kFewestGrowthFrames = 16;
constexpr int64_t kGrownWindows = 2;
// The usual level is a mean over this many windows, so that slow changes of the seeing do not count as
// growth.
constexpr int64_t kUsualWindows = 40;
// A correction under this rms share of the stroke is too small to worry about, however it has grown.
constexpr double kNotableStroke = 0.25;
// A loop that is wrong from the start shows it within this many windows.
constexpr int64_t kFirstWindows = 8;

double mean_square(std::span<const float> values) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (size_t at = 0; at < values.size(); ++at) sum += values[at] * values[at];
  return std::isfinite(sum) ? sum / static_cast<double>(values.size()) : 0;
}

// Returns the largest mean square correction of any mirror, in units of its stroke.
double mean_square_stroke(const Parameters& parameters, std::span<const float> correction) {
  double most = 0;
  for (const MirrorParameters& mirror : parameters.mirrors)
    most = std::max(most, mean_square(mirror.part_of(correction)) / (mirror.rms_stroke * mirror.rms_stroke));
  return most;
}

}  // namespace

void GrowthCheck::follow(const Parameters& parameters, std::span<const float> slopes,
                         std::span<const float> correction) noexcept {
  const auto most_growth = parameters.safety.max_growth;
  if (!most_growth) return reset();
  const double residual = mean_square(slopes);
  if (!open_residual_) open_residual_ = std::sqrt(residual);
  residual_.sum_of_squares += residual;
  stroke_.sum_of_squares += mean_square_stroke(parameters, correction);
  if (++frames_ < kFewestGrowthFrames || frames_ * parameters.period_ns < kGrowthWindowNs) return;
  const auto frames = static_cast<double>(std::exchange(frames_, 0));
  const double residual_level = std::sqrt(std::exchange(residual_.sum_of_squares, 0) / frames);
  const double stroke_level = std::sqrt(std::exchange(stroke_.sum_of_squares, 0) / frames);
  // A loop that is wrong from the start has no usual level to grow from, but it spends stroke on making the
  // residual worse.
  if (residual_.usual_windows < kFirstWindows && residual_level > *most_growth / 2 * *open_residual_ &&
      stroke_level > kNotableStroke / 2) {
    ++residual_.grown_windows;
    return;
  }
  // When a loop that ran on a calm source meets the sky, its correction grows by more than its residual.
  const bool has_more_to_correct =
      stroke_level < kNotableStroke / 2 && stroke_level * residual_.usual > residual_level * stroke_.usual;
  if (has_more_to_correct && residual_level > *most_growth * residual_.usual && !residual_.has_grown())
    residual_.usual = residual_level;
  residual_.follow(residual_level, *most_growth, *open_residual_ / *most_growth);
  stroke_.follow(stroke_level, *most_growth, kNotableStroke / *most_growth);
}

void GrowthCheck::Level::follow(double level, double most_growth, double least_usual) noexcept {
  const double reference = std::max(usual, least_usual);
  // Once raised, the warning stays until the level has clearly come back.
  const double growth = has_grown() ? (1 + most_growth) / 2 : most_growth;
  grown_windows = usual_windows > 0 && reference > 0 && level > growth * reference ? grown_windows + 1 : 0;
  if (grown_windows > 0) return;
  usual_windows = std::min(usual_windows + 1, kUsualWindows);
  // A rise has a small weight even in the first windows, so that the usual level does not follow a runaway.
  const bool rises = usual > 0 && level > usual;
  usual += (level - usual) / static_cast<double>(rises ? kUsualWindows : usual > 0 ? usual_windows : 1);
}

bool GrowthCheck::Level::has_grown() const noexcept { return grown_windows >= kGrownWindows; }

}  // namespace aortc
