#include "daemon/loop/position_tracker.hpp"

#include <algorithm>
#include <cmath>

namespace aortc {
namespace {

// Bounded, so that a flood of peers or reports cannot keep the loop from its frames.
constexpr int kMostNewsPerTurn = 32;
// A driver that rounds to its own hardware's counts has not moved the mirror.
constexpr float kNegligibleSteps = 0.01F;

float steps_between(std::span<const float> one, std::span<const float> other,
                    const MirrorParameters& mirror) {
  float most = 0;
  for (size_t at = 0; at < one.size(); ++at)
    most = std::max(most, std::abs(one[at] - other[at]) / mirror.step[at]);
  return most;
}

size_t longest_position(const Parameters& parameters) {
  size_t longest = parameters.actuators();
  for (const OffloadParameters& offload : parameters.offloads) longest = std::max(longest, offload.outputs());
  return longest;
}

}  // namespace

std::vector<float> starting_positions(Output& output, const Parameters& parameters) {
  std::vector<float> positions = parameters.joined(&MirrorParameters::park);
  for (size_t at = 0; at < output.mirrors().size(); ++at) {
    MirrorLink& link = *output.mirrors()[at];
    const MirrorParameters& mirror = parameters.mirrors[at];
    if (link.last_command().empty()) continue;
    std::vector<float> last = mirror.park;
    link.wire().decode(link.last_command(), last);
    if (mirror.can_start_from(last)) {
      copy_values(last, mirror.part_of(positions).data());
    } else {
      link.forget_last_command();
    }
  }
  return positions;
}

PositionTracker::PositionTracker(Output& output, FrameCycle& cycle, LoopStateMachine& states,
                                 TapeWriter& tape_writer)
    : output_(output),
      cycle_(cycle),
      states_(states),
      tape_writer_(tape_writer),
      decoded_(longest_position(cycle.parameters())) {}

void PositionTracker::start_from_last_run(int64_t now_ns) {
  for (size_t at = 0; at < output_.offloads().size(); ++at) {
    MirrorLink* link = output_.offloads()[at].get();
    if (link == nullptr || link->last_command().empty()) continue;
    const auto last = decoded(*link, link->last_command(), cycle_.corrector().offload_sum(at));
    all_finite(last) ? cycle_.place_offload(at, last) : link->forget_last_command();
  }
  output_.follow_links();
  tape_writer_.snapshot_if_due(cycle_);
  const auto ended = [&](Ending ending) {
    return output_.mirrors_where([&](const MirrorLink& link) { return link.last_ending() == ending; }).any();
  };
  states_.start({.ended_uncleanly = ended(Ending::unclean),
                 .ended_in_fault = ended(Ending::fault),
                 .left_position_unknown = output_.unknown()},
                now_ns);
  for (const auto links : {output_.mirrors(), output_.offloads()}) {
    for (const auto& link : links) {
      if (link && !link->known()) link->tell_position_unknown();
    }
  }
}

void PositionTracker::begin_run() noexcept {
  running_ = true;
  record_ending();
}

void PositionTracker::record_ending() noexcept {
  if (!running_) return;
  for (const auto& link : output_.mirrors())
    link->record(states_.faulted() ? Ending::fault : Ending::unclean);
}

void PositionTracker::end_run() noexcept {
  bool parked = true;
  for (size_t at = 0; at < cycle_.parameters().mirrors.size(); ++at)
    parked =
        parked && std::ranges::equal(cycle_.corrector().command(at), cycle_.parameters().mirrors[at].park);
  if (states_.ends_cleanly(parked)) {
    for (const auto& link : output_.mirrors()) link->record(Ending::clean);
  }
  output_.probe_silent_drivers();
}

bool PositionTracker::follow_drivers(int64_t now_ns) noexcept {
  const SafetyParameters& safety = cycle_.parameters().safety;
  bool changed = false;
  MirrorSet overdue = states_.stall_is_overdue(safety, now_ns) ? states_.stalled() : MirrorSet();
  for (size_t at = 0; at < output_.mirrors().size(); ++at) {
    for (int news = 0; news < kMostNewsPerTurn && follow_mirror(at, now_ns); ++news) changed = true;
    if (output_.mirrors()[at]->overdue(safety.frame_timeout_ns, now_ns)) overdue[at] = true;
  }
  for (size_t at = 0; at < output_.offloads().size(); ++at) {
    for (int news = 0; news < kMostNewsPerTurn && follow_offload(at, now_ns); ++news) changed = true;
  }
  if (overdue.any()) states_.fault(Cause::mirror_stalled, now_ns, overdue);
  return changed;
}

bool PositionTracker::follow_mirror(size_t mirror, int64_t now_ns) noexcept {
  using enum MirrorLink::News;
  MirrorLink& link = *output_.mirrors()[mirror];
  const auto news = link.poll(now_ns);
  if (news == none) return false;
  if (news == awaits_position) link.show_position(cycle_.corrector().command(mirror));
  if ((news == attached || news == shape) && !link.shape().empty()) take_shape(mirror, now_ns);
  output_.follow_links();
  if (news == detached && states_.stalled()[mirror]) {
    // The present command never left, so the next peer must not begin with it.
    if (link.known() && !link.last_command().empty())
      place(mirror, decoded(link, link.last_command(), cycle_.corrector().command(mirror)));
    states_.forget_stall(mirror);
  }
  if (states_.faulted()) {
    if (output_.unknown().none()) states_.note_positions_known(now_ns);
  } else if (news == detached || !link.known()) {
    states_.fault(news == detached ? Cause::mirror_lost : Cause::position_unknown, now_ns,
                  MirrorSet().set(mirror));
  }
  return true;
}

bool PositionTracker::follow_offload(size_t offload, int64_t now_ns) noexcept {
  using enum MirrorLink::News;
  MirrorLink* link = output_.offloads()[offload].get();
  const auto news = link != nullptr ? link->poll(now_ns) : none;
  if (news == none) return false;
  if (news == awaits_position) link->show_position(cycle_.corrector().offload_sum(offload));
  if ((news == attached || news == shape) && !link->shape().empty()) {
    const auto sum = decoded(*link, link->shape(), cycle_.corrector().offload_sum(offload));
    all_finite(sum) ? place_offload(offload, sum) : link->refuse_shape(now_ns);
  }
  output_.follow_links();
  return true;
}

void PositionTracker::take_shape(size_t mirror, int64_t now_ns) noexcept {
  MirrorLink& link = *output_.mirrors()[mirror];
  const MirrorParameters& parameters = cycle_.parameters().mirrors[mirror];
  const auto position = decoded(link, link.shape(), cycle_.corrector().command(mirror));
  if (!parameters.can_start_from(position)) return link.refuse_shape(now_ns);
  if (!link.greeted()) return place(mirror, position);
  const float steps = steps_between(position, cycle_.corrector().command(mirror), parameters);
  if (steps <= kNegligibleSteps) return;
  place(mirror, position);
  if (steps > 1) states_.fault(Cause::mirror_moved, now_ns, MirrorSet().set(mirror));
}

// Valid until the next call.
std::span<const float> PositionTracker::decoded(const MirrorLink& link, std::span<const std::byte> sent,
                                                std::span<const float> present) noexcept {
  const auto values = std::span(decoded_).first(present.size());
  copy_values(present, values.data());
  link.wire().decode(sent, values);
  return values;
}

// A flatten may leave other mirrors unknown, since each may need a file of its own.
Refusal PositionTracker::place_as_stated(const MirrorOrder& order, Refusal obstacle) noexcept {
  const auto link_of = [&](const StatedPosition& stated) -> MirrorLink& {
    return *(stated.of_offload ? output_.offloads() : output_.mirrors())[stated.place];
  };
  MirrorSet unknown = output_.unknown();
  for (const StatedPosition& stated : order.from) {
    if (link_of(stated).known()) return Refusal::position_known;
    if (stated.values.empty() && link_of(stated).last_command().empty()) return Refusal::no_last_command;
    if (!stated.of_offload) unknown[stated.place] = false;
  }
  if (order.order == Order::close && order.mirrors.any() && obstacle != Refusal::none) return obstacle;
  if (unknown.any() && (order.from.empty() || order.order == Order::close)) return Refusal::position_unknown;
  for (const StatedPosition& stated : order.from) {
    const MirrorLink& link = link_of(stated);
    const auto present = stated.of_offload ? cycle_.corrector().offload_sum(stated.place)
                                           : cycle_.corrector().command(stated.place);
    const auto position = stated.values.empty() ? decoded(link, link.last_command(), present) : stated.values;
    stated.of_offload ? place_offload(stated.place, position) : place(stated.place, position);
  }
  output_.follow_links();
  return Refusal::none;
}

void PositionTracker::place(size_t mirror, std::span<const float> position) noexcept {
  output_.mirrors()[mirror]->place(position);
  if (std::ranges::equal(position, cycle_.corrector().command(mirror))) return;
  cycle_.place(mirror, position);
  tape_writer_.placement(states_.step_of(StepKind::place, MirrorSet().set(mirror)), cycle_);
}

void PositionTracker::place_offload(size_t offload, std::span<const float> sum) noexcept {
  output_.offloads()[offload]->place(sum);
  cycle_.place_offload(offload, sum);
}

bool PositionTracker::awaits_driver(int64_t now_ns) const noexcept {
  const auto awaited = [&](const auto& link) { return link && link->is_about_to_attach(now_ns); };
  return states_.engaged().none() && (std::ranges::any_of(output_.mirrors(), awaited) ||
                                      std::ranges::any_of(output_.offloads(), awaited));
}

}  // namespace aortc
