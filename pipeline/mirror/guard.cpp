#include "pipeline/mirror/guard.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "pipeline/mirror/rounding.hpp"

namespace aortc {

Guard::Guard(const MirrorParameters& mirror, std::span<const float> present)
    : mirror_(&mirror),
      command_(present.begin(), present.end()),
      next_(present.size()),
      base_(command_),
      added_(present.size()),
      coupled_(present.size()),
      lower_(present.size()),
      upper_(present.size()),
      achieved_(present.size()),
      mender_(present.size()),
      outside_(mirror.first_breach(present).has_value()),
      ramp_span_(present.size()) {
  start_ramp();
  prepare_bounds();
}

size_t Guard::saturated_actuators() const noexcept {
  // An actuator locked by min = max is at both limits, and does not count. Nor does a dead one.
  const auto at_limit = [&](size_t at) {
    return (command_[at] <= mirror_->min[at]) != (command_[at] >= mirror_->max[at]) ? 1U : 0U;
  };
  unsigned saturated = 0;
  for (size_t at = 0; at < command_.size(); ++at) saturated += at_limit(at);
  for (const uint32_t at : mirror_->coupling.dead()) saturated -= at_limit(at);
  return saturated;
}

void Guard::add(std::span<const float> added) noexcept {
  std::ranges::fill(std::span(added_).subspan(added.size()), 0.0F);
  copy_values(added, added_.data());
}

void Guard::ramp_to_added(std::span<const float> added) noexcept {
  if (outside_) return add(added);
  bool differs = false;
  for (size_t at = 0; at < added_.size(); ++at) {
    const float difference = added_[at] - (added.empty() ? 0 : added[at]);
    base_[at] = clamped(base_[at] + difference, -FLT_MAX, FLT_MAX);
    differs |= difference != 0;
  }
  add(added);
  if (!differs) return;
  releasing_ = releasing_ && ramping();
  start_ramp();
}

void Guard::warm_cache() const noexcept {
  constexpr size_t kLineFloats = 16;
  constexpr int kSecondLevel = 2;
  for (size_t at = 0; at < next_.size(); at += kLineFloats) {
    for (const auto* values : {&base_, &added_, &lower_, &upper_, &next_})
      __builtin_prefetch(&(*values)[at], 0, kSecondLevel);
  }
}

std::span<const float> Guard::command(std::span<const float> correction, int64_t elapsed_ns,
                                      bool held) noexcept {
  was_coupled_ = !held && mirror_->coupling.acts();
  if (remaining_ > 0) advance_ramp(elapsed_ns);
  restrained_ = limit(was_coupled_ ? coupled(correction) : correction, next_);
  command_.swap(next_);
  return command_;
}

std::span<const float> Guard::conclude(std::span<const float> correction, bool integrating) noexcept {
  const std::span<const float> wanted = was_coupled_ ? coupled_ : correction;
  for (size_t at = 0; at < command_.size(); ++at) {
    const float base = base_[at] + added_[at];
    const float whole = wanted[at];
    const float let_through = command_[at] - base;
    achieved_[at] = command_[at] == base + whole ? whole : let_through;
  }
  outside_ = outside_ && mirror_->first_breach(command_);
  prepare_bounds();
  if (catching_up_ && remaining_ == 0 && !outside_) {
    // Whatever is added may move for ever.
    catching_up_ = !integrating && std::ranges::all_of(added_, [](float value) { return value == 0; });
    if (catching_up_) limit(wanted, next_);
    catching_up_ = catching_up_ && next_ != command_;
  }
  return achieved_;
}

void Guard::write_excess(std::span<const float> correction, std::span<float> excess) const noexcept {
  const std::span<const float> wanted = was_coupled_ ? coupled_ : correction;
  for (size_t at = 0; at < excess.size(); ++at) excess[at] = achieved_[at] - wanted[at];
}

void Guard::place(std::span<const float> position, std::span<const float> correction) noexcept {
  if (position.data() != command_.data()) copy_values(position, command_.data());
  outside_ = mirror_->first_breach(command_).has_value();
  const auto& target = goal();
  for (size_t at = 0; at < base_.size(); ++at) {
    // The ramp spans only what the limits let through, or a huge correction would make it endless.
    const float end = clamped(target[at] + added_[at] + correction[at], mirror_->min[at], mirror_->max[at]);
    base_[at] = outside_ ? command_[at] : clamped(target[at] + (command_[at] - end), -FLT_MAX, FLT_MAX);
  }
  releasing_ = releasing_ && ramping();
  start_ramp();
  prepare_bounds();
}

void Guard::adopt(const MirrorParameters& mirror, std::span<const float> correction, bool held) noexcept {
  const MirrorParameters& old = *mirror_;
  const auto& old_goal = goal();
  mirror_ = &mirror;
  if (outside_ || mirror.first_breach(command_)) return place(command_, correction);
  const bool recoupled = !(mirror.coupling == old.coupling);
  const bool let_go = held && (mirror.neighbour.largest != old.neighbour.largest ||
                               mirror.neighbour.pairs != old.neighbour.pairs);
  const auto wanted = recoupled ? coupled(correction) : correction;
  bool freed = false;
  for (size_t at = 0; at < wanted.size() && (held || recoupled); ++at) {
    const auto within = [&](const MirrorParameters& limits) {
      return clamped(base_[at] + added_[at] + wanted[at], limits.min[at], limits.max[at]);
    };
    if (within(mirror) == command_[at] || (!recoupled && !let_go && within(mirror) == within(old))) continue;
    base_[at] = clamped(command_[at] - added_[at] - wanted[at], -FLT_MAX, FLT_MAX);
    freed = true;
  }
  if (freed || old_goal != goal() || (remaining_ > 0 && mirror.step != old.step)) {
    releasing_ = releasing_ && ramping();
    start_ramp();
  }
  prepare_bounds();
}

void Guard::release() noexcept {
  releasing_ = true;
  for (size_t at = 0; at < base_.size(); ++at)
    base_[at] = outside_ ? command_[at] : clamped(command_[at] - added_[at], -FLT_MAX, FLT_MAX);
  start_ramp();
}

void Guard::release_to_park() noexcept {
  parking_ = true;
  add({});
  release();
}

// The controller can take only what survives the coupling, so the rest goes on ramping.
std::optional<std::span<const float>> Guard::interrupt_release() noexcept {
  if (!releasing_ || !ramping() || outside_) return std::nullopt;
  releasing_ = false;
  base_ = goal();
  for (size_t at = 0; at < command_.size(); ++at)
    achieved_[at] = clamped(command_[at] - (base_[at] + added_[at]), -FLT_MAX, FLT_MAX);
  const auto kept = coupled(achieved_);
  for (size_t at = 0; at < command_.size(); ++at) {
    // What only the coupling's rounding takes away is not worth a ramp.
    const float lost = achieved_[at] - kept[at];
    if (std::abs(lost) > 0x1p-20F * (mirror_->max[at] - mirror_->min[at]))
      base_[at] = clamped(base_[at] + lost, -FLT_MAX, FLT_MAX);
  }
  start_ramp();
  return kept;
}

void Guard::visit_state(StateVisitor& state) {
  state.values("command", std::span(command_));
  state.values("base", std::span(base_));
  state.values("added", std::span(added_));
  state.values("ramp_span", std::span(ramp_span_));
  state.number("remaining", remaining_);
  state.number("largest_advance", largest_advance_);
  state.number("catching_up", catching_up_);
  state.number("releasing", releasing_);
  state.number("parking", parking_);
  outside_ = mirror_->first_breach(command_).has_value();
  prepare_bounds();
}

const std::vector<float>& Guard::goal() const noexcept { return parking_ ? mirror_->park : mirror_->offset; }

std::span<const float> Guard::coupled(std::span<const float> correction) noexcept {
  if (!mirror_->coupling.acts()) return correction;
  copy_values(correction, coupled_.data());
  mirror_->coupling.apply(coupled_);
  return coupled_;
}

// Writes the command that would follow the present one, and says whether the neighbour limit acted.
bool Guard::limit(std::span<const float> correction, std::span<float> next) noexcept {
  if (outside_) {
    for (size_t at = 0; at < next.size(); ++at) next[at] = clamped(base_[at], lower_[at], upper_[at]);
    return false;
  }
  const NeighbourLimit& neighbour = mirror_->neighbour;
  if (neighbour.pairs.empty()) {
    write_bounded_sum({base_.data(), added_.data(), correction.data(), lower_.data(), upper_.data()}, next);
    return false;
  }
  for (size_t at = 0; at < next.size(); ++at)
    next[at] = clamped(base_[at] + added_[at] + correction[at], -FLT_MAX, FLT_MAX);
  const bool acted = neighbour.restrain(command_, next);
  for (size_t at = 0; at < next.size(); ++at) next[at] = clamped(next[at], lower_[at], upper_[at]);
  // Bounds that differ between neighbours can pull them apart again.
  mender_.mend(next);
  return acted;
}

// Starts a ramp from the present base to the goal.
void Guard::start_ramp() noexcept {
  // Slightly under a whole step, so that rounding does not bring the clamp into play.
  constexpr double kStepShare = 0.999;
  const auto& target = goal();
  largest_advance_ = 1;
  remaining_ = 0;
  for (size_t at = 0; at < base_.size(); ++at) {
    ramp_span_[at] = double{base_[at]} - target[at];
    if (ramp_span_[at] == 0) continue;
    remaining_ = 1;
    largest_advance_ = std::min(largest_advance_, kStepShare * mirror_->step[at] / std::abs(ramp_span_[at]));
  }
  catching_up_ = remaining_ > 0;
}

void Guard::advance_ramp(int64_t elapsed_ns) noexcept {
  if (elapsed_ns <= 0) return;
  const auto ramp_ns = static_cast<double>(std::max<int64_t>(mirror_->ramp_ns, 1));
  remaining_ =
      std::max(0.0, remaining_ - std::min(static_cast<double>(elapsed_ns) / ramp_ns, largest_advance_));
  const auto& target = goal();
  for (size_t at = 0; at < base_.size(); ++at) {
    base_[at] = static_cast<float>(target[at] + remaining_ * ramp_span_[at]);
  }
}

void Guard::prepare_bounds() noexcept {
  const MirrorParameters& limits = *mirror_;
  if (outside_) {
    for (size_t at = 0; at < command_.size(); ++at) {
      lower_[at] = -sum_rounded_down(-command_[at], limits.step[at]);
      upper_[at] = sum_rounded_down(command_[at], limits.step[at]);
    }
    return;
  }
  for (size_t at = 0; at < command_.size(); ++at) {
    lower_[at] = std::max(limits.min[at], -sum_rounded_down(-command_[at], limits.step[at]));
  }
  for (size_t at = 0; at < command_.size(); ++at) {
    upper_[at] = std::min(limits.max[at], sum_rounded_down(command_[at], limits.step[at]));
  }
  if (!limits.neighbour.pairs.empty()) mender_.start_from(limits.neighbour, command_);
}

}  // namespace aortc
