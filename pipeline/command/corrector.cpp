#include "pipeline/command/corrector.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace aortc {

Corrector::Corrector(const Parameters& parameters, std::span<const float> present)
    : parameters_(&parameters),
      controller_(parameters.control, present.size(), parameters.plugin_library != nullptr),
      disturbances_(parameters.mirrors.size()),
      offloads_(parameters.offloads.begin(), parameters.offloads.end()),
      offloaded_(present.size()),
      added_(present.size()),
      achieved_(present.size()),
      excess_(present.size()),
      before_frame_(present.size()),
      marked_(present.size()) {
  for (const auto& mirror : parameters.mirrors) guards_.emplace_back(mirror, mirror.part_of(present));
  for (const auto& offload : parameters.offloads) {
    if (offload.to) offloaded_onto_[*offload.to] = true;
  }
}

MirrorSet Corrector::ramping() const noexcept {
  MirrorSet mirrors;
  for (size_t at = 0; at < guards_.size(); ++at) mirrors[at] = guards_[at].ramping();
  return mirrors;
}

MirrorSet Corrector::outside_limits() const noexcept {
  MirrorSet mirrors;
  for (size_t at = 0; at < guards_.size(); ++at) mirrors[at] = guards_[at].outside_limits();
  return mirrors;
}

MirrorSet Corrector::saturated(MirrorSet mirrors) const noexcept {
  const auto& most = parameters_->safety.max_saturated;
  for (size_t at = 0; at < guards_.size(); ++at)
    mirrors[at] = mirrors[at] && most.is_exceeded(guards_[at].saturated_actuators(), command(at).size());
  return mirrors;
}

bool Corrector::restrained() const noexcept { return std::ranges::any_of(guards_, &Guard::restrained); }

void Corrector::disturb(uint64_t frame, MirrorSet moving) noexcept {
  for (size_t at = 0; at < guards_.size(); ++at) {
    const MirrorParameters& mirror = parameters_->mirrors[at];
    if (!moving[at] || (mirror.disturbance.shapes.empty() && !offloaded_onto_[at])) continue;
    disturbances_[at].advance(mirror, frame);
    guards_[at].add(added(at));
  }
}

void Corrector::move(MirrorSet moving, int64_t ramp_elapsed_ns, MirrorSet closed,
                     std::span<const float> from_engine) noexcept {
  moving_ = moving;
  closed_ = outside_limits().any() ? MirrorSet() : closed & moving;
  if (closed_.any()) correction_ = controller_.correction(from_engine);
  for (size_t at = 0; at < guards_.size(); ++at) {
    if (moving[at]) guards_[at].command(wanted(at), ramp_elapsed_ns, !closed_[at]);
  }
}

void Corrector::conclude() noexcept {
  for (size_t at = 0; at < guards_.size(); ++at) {
    const MirrorParameters& mirror = parameters_->mirrors[at];
    const auto achieved = moving_[at] ? guards_[at].conclude(wanted(at), closed_[at]) : wanted(at);
    if (closed_.none()) continue;
    copy_values(closed_[at] ? achieved : wanted(at), mirror.part_of(achieved_).data());
    if (!parameters_->control.has_basis()) continue;
    if (closed_[at]) {
      guards_[at].write_excess(wanted(at), mirror.part_of(excess_));
    } else {
      std::ranges::fill(mirror.part_of(excess_), 0.0F);
    }
  }
}

bool Corrector::update_law(uint64_t frame, const EngineBuffers& buffers, SideProducts& sides) noexcept {
  copy_values(controller_.held(), before_frame_.data());
  const AppliedCorrection applied_correction{achieved_, excess_, closed_,
                                             closed_ == parameters_->all_mirrors()};
  const bool finite = closed_.none() || controller_.follow(buffers, applied_correction, sides);
  controller_.end_frame(frame);
  return finite;
}

void Corrector::place(size_t mirror, std::span<const float> position) noexcept {
  const MirrorParameters& parameters = parameters_->mirrors[mirror];
  guards_[mirror].place(position, parameters.part_of(controller_.held()));
  if (guards_[mirror].outside_limits()) controller_.take_over(parameters, {});
}

void Corrector::rewind(MirrorSet mirrors) noexcept {
  for (size_t at = 0; at < guards_.size(); ++at) {
    if (!mirrors[at]) continue;
    const MirrorParameters& mirror = parameters_->mirrors[at];
    if (std::ranges::equal(mirror.part_of(marked_), mirror.part_of(controller_.held()))) continue;
    controller_.take_over(mirror, mirror.part_of(marked_));
    place(at, command(at));
  }
}

void Corrector::adopt(const Parameters& parameters, MirrorSet closed) noexcept {
  const Parameters& old = *std::exchange(parameters_, &parameters);
  controller_.adopt(parameters.control);
  sum_offloads();
  for (size_t at = 0; at < guards_.size(); ++at) {
    const MirrorParameters& mirror = parameters.mirrors[at];
    const MirrorParameters& before = old.mirrors[at];
    const bool recoupled = !(mirror.coupling == before.coupling);
    if (!mirror.disturbance.is(before.disturbance)) {
      disturbances_[at].rewind(mirror, parameters.reverts);
      // Only the end of a disturbance is ramped. A new sequence starts at the next frame, like any next row.
      if (mirror.disturbance.shapes.empty()) guards_[at].ramp_to_added(added(at));
    } else if (recoupled) {
      guards_[at].add(added(at));  // the guard ramps to all that a new coupling changes
    }
    const auto held = mirror.part_of(controller_.held());
    guards_[at].adopt(mirror, held, !closed[at]);
    // The modes may ask for more than the old limits let through, so after a change they restart from what
    // the mirror holds.
    const auto limits = [](const MirrorParameters& one) {
      return std::tie(one.min, one.max, one.neighbour.largest);
    };
    const bool was_limited =
        std::ranges::any_of(mirror.part_of(excess_), [](float value) { return value != 0; });
    if (recoupled) {
      controller_.take_over(mirror, guards_[at].coupled(held));
      copy_values(held, mirror.part_of(marked_).data());  // the old mark may move newly dead actuators
    } else if (parameters.control.has_basis() && was_limited && limits(mirror) != limits(before)) {
      controller_.restart_from_held();
    }
  }
}

void Corrector::close(MirrorSet mirrors) noexcept {
  if (mirrors.any()) controller_.rejoin();
  for (size_t at = 0; at < guards_.size(); ++at) {
    if (!mirrors[at]) continue;
    if (const auto correction = guards_[at].interrupt_release())
      controller_.take_over(parameters_->mirrors[at], *correction);
  }
}

void Corrector::release(MirrorSet mirrors) noexcept {
  for (size_t at = 0; at < offloads_.size(); ++at) {
    const OffloadParameters& offload = parameters_->offloads[at];
    if (mirrors[offload.from]) offloads_[at].restart_mean();
    if (offload.to && mirrors[*offload.to]) offloads_[at].reset();
  }
  sum_offloads();
  for (size_t at = 0; at < guards_.size(); ++at) {
    if (!mirrors[at]) continue;
    controller_.take_over(parameters_->mirrors[at], {});
    guards_[at].add(added(at));
    guards_[at].release();
  }
}

void Corrector::abandon(bool to_park) noexcept {
  for (Disturbance& disturbance : disturbances_) disturbance.stop();
  release(parameters_->all_mirrors());
  for (size_t at = 0; to_park && at < guards_.size(); ++at) guards_[at].release_to_park();
}

void Corrector::visit_state(StateVisitor& state) {
  state.enter("controller");
  controller_.visit_state(state);
  state.values("offloaded", std::span(offloaded_));
  state.values("excess", std::span(excess_));
  if (state.format() >= 2) state.values("marked", std::span(marked_));
  for (size_t at = 0; at < guards_.size(); ++at) {
    state.enter("mirror", at);
    guards_[at].visit_state(state);
    state.enter("disturbance", at);
    disturbances_[at].visit_state(parameters_->mirrors[at], state);
  }
  for (size_t at = 0; at < offloads_.size(); ++at) {
    state.enter("offload", at);
    offloads_[at].visit_state(state);
  }
}

std::span<const float> Corrector::wanted(size_t mirror) const noexcept {
  return parameters_->mirrors[mirror].part_of(closed_[mirror] ? correction_ : controller_.held());
}

std::span<const float> Corrector::added(size_t mirror) noexcept {
  const MirrorParameters& parameters = parameters_->mirrors[mirror];
  const auto disturbance = disturbances_[mirror].shape(parameters);
  const auto offloaded = parameters.part_of(offloaded_);
  if (!offloaded_onto_[mirror]) return disturbance;
  if (disturbance.empty()) return offloaded;
  const auto both = parameters.part_of(added_);
  for (size_t at = 0; at < both.size(); ++at)
    both[at] = std::clamp(disturbance[at] + offloaded[at], -FLT_MAX, FLT_MAX);
  return both;
}

// Returns whether a move is due at a sink.
bool Corrector::advance_offload(size_t offload) noexcept {
  const OffloadParameters& parameters = parameters_->offloads[offload];
  Offload& state = offloads_[offload];
  if (!closed_[parameters.from] || (parameters.to && !closed_[*parameters.to])) {
    state.restart_mean();
    return false;
  }
  const MirrorParameters& from = parameters_->mirrors[parameters.from];
  const bool due = state.take(parameters, from.part_of(achieved_), from.part_of(offloaded_));
  if (!parameters.to) return due;
  if (due) state.accept();
  state.glide(parameters);
  return false;
}

void Corrector::sum_offloads() noexcept {
  for (size_t mirror = 0; mirror < guards_.size(); ++mirror) {
    if (!offloaded_onto_[mirror]) continue;
    const auto sum = parameters_->mirrors[mirror].part_of(offloaded_);
    std::ranges::fill(sum, 0.0F);
    for (size_t offload = 0; offload < offloads_.size(); ++offload) {
      if (parameters_->offloads[offload].to != mirror) continue;
      const auto glided = offloads_[offload].glided();
      for (size_t at = 0; at < sum.size(); ++at)
        sum[at] = std::clamp(sum[at] + glided[at], -FLT_MAX, FLT_MAX);
    }
    parameters_->mirrors[mirror].coupling.apply(sum);
  }
}

}  // namespace aortc
