#include "pipeline/guard.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace aortc {
namespace {

// Written so that a NaN gives a bound.
float clamped(float value, float lower, float upper) {
  const float raised = value > lower ? value : lower;
  return raised < upper ? raised : upper;
}

// The largest float32 that is no greater than the exact value + step, for a positive step.
float sum_rounded_down(float value, float step) {
  const float sum = value + step;
  // Knuth's two-sum gives the exact rounding error, or NaN where the sum is infinite.
  const float step_part = sum - value;
  const float error = (value - (sum - step_part)) + (step - step_part);
  const auto next_below = std::bit_cast<float>(std::bit_cast<uint32_t>(sum) + (sum > 0 ? ~0U : 1U));
  return error < 0 ? next_below : sum;
}

}  // namespace

bool all_finite(std::span<const float> values) noexcept {
  unsigned bad = 0;
  for (const float value : values) bad |= is_finite(value) ? 0U : 1U;
  return bad == 0;
}

std::optional<size_t> first_outside_limits(std::span<const float> command,
                                           const ActuatorParameters& limits) noexcept {
  for (size_t at = 0; at < command.size(); ++at) {
    if (!(command[at] >= limits.min[at] && command[at] <= limits.max[at])) return at;
  }
  return std::nullopt;
}

Guard::Guard(const Parameters& parameters, std::span<const float> present)
    : parameters_(&parameters),
      command_(present.begin(), present.end()),
      base_(command_),
      lower_(present.size()),
      upper_(present.size()),
      achieved_(present.size()),
      ramp_span_(present.size()) {
  start_ramp(command_);
  prepare_bounds();
}

double Guard::saturated_fraction(const MirrorParameters& mirror) const noexcept {
  const auto& limits = parameters_->actuator;
  unsigned saturated = 0;
  for (size_t at = mirror.first; at < mirror.first + mirror.actuators; ++at) {
    // An actuator locked by min = max is at both limits, and does not count.
    saturated += (command_[at] <= limits.min[at]) != (command_[at] >= limits.max[at]) ? 1 : 0;
  }
  return saturated / static_cast<double>(mirror.actuators);
}

std::span<const float> Guard::command(std::span<const float> correction, int64_t elapsed_ns) noexcept {
  if (remaining_ > 0) advance_ramp(elapsed_ns);
  for (size_t at = 0; at < command_.size(); ++at) {
    command_[at] = clamped(base_[at] + correction[at], lower_[at], upper_[at]);
  }
  return command_;
}

std::span<const float> Guard::conclude(std::span<const float> correction, bool integrating) noexcept {
  for (size_t at = 0; at < command_.size(); ++at) {
    const float wanted = correction[at];
    const float let_through = command_[at] - base_[at];
    achieved_[at] = command_[at] == base_[at] + wanted ? wanted : let_through;
  }
  prepare_bounds();
  if (catching_up_ && remaining_ == 0) {
    catching_up_ = false;
    for (size_t at = 0; at < command_.size() && !integrating; ++at) {
      catching_up_ |= clamped(base_[at] + correction[at], lower_[at], upper_[at]) != command_[at];
    }
  }
  return achieved_;
}

void Guard::adopt(const Parameters& parameters, std::span<const float> held) noexcept {
  bool freed = false;
  for (size_t at = 0; at < held.size(); ++at) {
    const auto within = [&](const ActuatorParameters& limits) {
      return clamped(base_[at] + held[at], limits.min[at], limits.max[at]);
    };
    if (within(parameters.actuator) == within(parameters_->actuator) ||
        within(parameters.actuator) == command_[at])
      continue;
    base_[at] = command_[at] - held[at];
    freed = true;
  }
  const auto& old_goal = goal();
  const bool same_step = parameters.actuator.step == parameters_->actuator.step;
  parameters_ = &parameters;
  if (freed || old_goal != goal() || (remaining_ > 0 && !same_step)) {
    releasing_ = releasing_ && ramping();
    start_ramp(base_);
  }
  prepare_bounds();
}

void Guard::release() noexcept {
  releasing_ = true;
  start_ramp(command_);
}

void Guard::release_to_park() noexcept {
  parking_ = true;
  release();
}

std::optional<std::span<const float>> Guard::interrupt_release() noexcept {
  if (!releasing_ || !ramping()) return std::nullopt;
  start_ramp(goal());
  for (size_t at = 0; at < command_.size(); ++at) achieved_[at] = command_[at] - base_[at];
  return achieved_;
}

const std::vector<float>& Guard::goal() const noexcept {
  return parking_ ? parameters_->actuator.park : parameters_->actuator.offset;
}

void Guard::start_ramp(std::span<const float> from) noexcept {
  // Slightly under a whole step, so that rounding does not bring the clamp into play.
  constexpr double kStepShare = 0.999;
  const auto& target = goal();
  largest_advance_ = 1;
  remaining_ = 0;
  for (size_t at = 0; at < base_.size(); ++at) {
    base_[at] = from[at];
    ramp_span_[at] = double{from[at]} - target[at];
    if (ramp_span_[at] == 0) continue;
    remaining_ = 1;
    largest_advance_ =
        std::min(largest_advance_, kStepShare * parameters_->actuator.step[at] / std::abs(ramp_span_[at]));
  }
  catching_up_ = remaining_ > 0;
}

void Guard::advance_ramp(int64_t elapsed_ns) noexcept {
  if (elapsed_ns <= 0) return;
  const auto ramp_ns = static_cast<double>(std::max<int64_t>(parameters_->safety.ramp_ns, 1));
  remaining_ =
      std::max(0.0, remaining_ - std::min(static_cast<double>(elapsed_ns) / ramp_ns, largest_advance_));
  const auto& target = goal();
  for (size_t at = 0; at < base_.size(); ++at) {
    base_[at] = static_cast<float>(target[at] + remaining_ * ramp_span_[at]);
  }
}

void Guard::prepare_bounds() noexcept {
  const auto& limits = parameters_->actuator;
  for (size_t at = 0; at < command_.size(); ++at) {
    lower_[at] = std::max(limits.min[at], -sum_rounded_down(-command_[at], limits.step[at]));
  }
  for (size_t at = 0; at < command_.size(); ++at) {
    upper_[at] = std::min(limits.max[at], sum_rounded_down(command_[at], limits.step[at]));
  }
}

}  // namespace aortc
