#include "tools/replay/comparison.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace aortc::replay {
namespace {

constexpr std::string_view kStageNames[] = {"slopes", "modes", "commands"};

// The bits of a NaN say nothing, and a FITS reader need not keep them.
bool same_bits(float one, float other) {
  return std::bit_cast<uint32_t>(one) == std::bit_cast<uint32_t>(other) ||
         (std::isnan(one) && std::isnan(other));
}

double largest_finite(std::span<const float> values) {
  double largest = 0;
  for (const float value : values)
    largest = std::max<double>(largest, std::isfinite(value) ? std::abs(value) : 0);
  return largest;
}

}  // namespace

void Comparison::enter_segment(const std::string& folder, bool exact) {
  folder_ = folder;
  exact_ = exact;
}

// Commands get a wider tolerance than slopes: a replay has no optical feedback, so rounding errors add up in
// the integrator.
double Comparison::tolerance(Stage stage, const Parameters& parameters) const {
  const double largest = stages_[static_cast<size_t>(stage)].largest_value;
  if (stage == Stage::modes) return INFINITY;  // errors in the modes show in the commands
  if (stage == Stage::slopes)
    return 2e-4 *
           std::max(largest + largest_finite(parameters.reference), parameters.fluxes() > 0 ? 1.0 : 0.0);
  double stroke = 0;
  for (const auto& mirror : parameters.mirrors)
    stroke = std::max(stroke, largest_finite(mirror.min) + largest_finite(mirror.max));
  return 1e-3 * largest + 1e-6 * stroke;
}

void Comparison::compare(Stage stage, const Step& step, const Parameters& parameters,
                         std::span<const float> recorded, std::span<const float> replayed) {
  Extremes& extremes = stages_[static_cast<size_t>(stage)];
  ++extremes.rows;
  extremes.largest_value = std::max(extremes.largest_value, largest_finite(recorded));
  if (std::ranges::equal(recorded, replayed, same_bits)) return;
  differs_ = true;
  ++extremes.rows_differing;
  const double allowed = exact_ ? -1 : tolerance(stage, parameters);
  for (size_t at = 0; at < recorded.size(); ++at) {
    if (same_bits(recorded[at], replayed[at])) continue;
    const double distance = std::abs(double{recorded[at]} - replayed[at]);
    const double difference = std::isnan(distance) ? INFINITY : distance;
    extremes.largest_difference = std::max(extremes.largest_difference, difference);
    if (first_mismatch_ || difference <= allowed) continue;
    const std::string what = step.kind == StepKind::frame
                                 ? fmt::format("frame {}", step.frame)
                                 : std::string("a command on the daemon's own clock");
    first_mismatch_ =
        fmt::format("{} at {} (sequence {}, row {} of segment {}): value {} was {}, and is now {}",
                    kStageNames[static_cast<size_t>(stage)], what, step.sequence, step.row, folder_, at,
                    recorded[at], replayed[at]);
  }
}

std::string Comparison::differences_text() const {
  std::string text;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    const Extremes& extremes = stages_[stage];
    if (extremes.rows == 0) continue;
    text += fmt::format("{:<9} {} of {} differ, by at most {:.3g}; the largest value is {:.3g}\n",
                        kStageNames[stage], extremes.rows_differing, extremes.rows,
                        extremes.largest_difference, extremes.largest_value);
  }
  return text;
}

}  // namespace aortc::replay
