// The part of Loop that serves the other threads' requests, and carries out what the state machine decides.
#include <algorithm>
#include <cmath>

#include "daemon/loop/loop.hpp"

namespace aortc {

void Loop::serve_inbox(int64_t now_ns) noexcept {
  if (!states_.engine_lost() && inbox_.engine_failed.load(std::memory_order_relaxed)) lose_engine(now_ns);
  if (inbox_.exit_requested.load(std::memory_order_relaxed)) states_.begin_exit(now_ns);
  if (!inbox_.orders.asked() || positions_.awaits_driver(now_ns)) return;
  inbox_.orders.answer([&](const MirrorOrder& order) {
    const Refusal refusal = obey(order, now_ns);
    greet();
    publish_status();
    return refusal;
  });
}

// New parameters are taken just after a frame, when there is most time before the next. Without frames, one
// that has begun to come in slices is awaited first.
void Loop::serve_handover(bool after_frame, int64_t now_ns) noexcept {
  if (!inbox_.handovers.asked()) return handover_asked_ns_.reset();
  if (!handover_asked_ns_) handover_asked_ns_ = now_ns;
  if (now_ns - *handover_asked_ns_ > parameters().safety.frame_timeout_ns)
    gatherer_.abandon_before(steady_ns());
  if (!after_frame && (gatherer_.mid_frame() || !ramp_clock_.camera_silent(parameters(), now_ns))) return;
  handover_asked_ns_.reset();
  inbox_.handovers.answer([&](const Handover& handover) {
    const Refusal refusal = take(handover);
    publish_status();
    return refusal;
  });
}

Refusal Loop::obey(const MirrorOrder& order, int64_t now_ns) noexcept {
  if (states_.stopping()) return Refusal::stopping;
  const Refusal obstacle = obstacle_to_closing();
  if (order.order == Order::close || order.order == Order::flatten) {
    if (const Refusal refusal = positions_.place_as_stated(order, obstacle); refusal != Refusal::none)
      return refusal;
    const bool only_places = order.mirrors.none() && !order.from.empty();
    if (output_.unknown().any() || only_places) return Refusal::none;
  }
  return states_.obey(order.order, order.mirrors, obstacle, now_ns);
}

Refusal Loop::obstacle_to_closing() const noexcept {
  if (!cycle_.has_engine()) return Refusal::reshaping;
  if (!parameters().can_close()) return Refusal::no_matrix;
  const MirrorSet present = output_.mirrors_where(&MirrorLink::attached) & ~states_.stalled();
  if (present != parameters().all_mirrors() || !output_.offloads_attached()) return Refusal::no_mirror;
  // A driver that is merely a window behind is there, but one that has stopped reporting is not.
  return output_.mirrors_where(&MirrorLink::is_overdue).any() ? Refusal::no_mirror : Refusal::none;
}

Refusal Loop::take(const Handover& handover) noexcept {
  if (states_.stopping()) return Refusal::stopping;
  if (handover.engine == nullptr && states_.engaged().any()) return Refusal::not_open;
  const Parameters& old = parameters();
  const MirrorSet unbound = output_.unknown() | cycle_.corrector().outside_limits();
  for (size_t at = 0; at < old.mirrors.size(); ++at) {
    if (unbound[at]) continue;
    if (const auto breach = handover.parameters->mirrors[at].first_breach(cycle_.corrector().command(at))) {
      inbox_.excluded = {at, *breach};
      return Refusal::limits_exclude_command;
    }
  }
  if (!cycle_.runs_on(handover.engine)) {
    gatherer_.forget();
    part_gatherer_.forget();
  }
  cycle_.switch_to(handover.parameters, handover.engine, states_.closed());
  if (&parameters() == &old) return Refusal::none;
  checks_.adopt(old, parameters());
  publish_status();  // Whoever sees the new generation must also see its ramp.
  report_.generation.add();
  tape_writer_.event(states_.step_of(parameters().reverts ? StepKind::revert : StepKind::parameters, {}),
                     cycle_);
  return Refusal::none;
}

void Loop::lose_engine(int64_t now_ns) noexcept {
  cycle_.drop_engine();
  part_gatherer_.forget();
  inbox_.engine_failed.store(true, std::memory_order_relaxed);
  states_.lose_engine(now_ns);
}

LoopStatus Loop::status() const noexcept {
  const bool attached = output_.mirrors_where(&MirrorLink::attached) == parameters().all_mirrors();
  const bool stuck =
      states_.faulted() && (states_.stalled() | output_.mirrors_where(&MirrorLink::is_overdue)).any();
  return {.state = states_.state(),
          .cause = states_.cause(),
          .settled = cycle_.corrector().ramping().none(),
          .attached = attached,
          .movable = attached && output_.unknown().none() && !stuck,
          .diverging = checks_.diverging(),
          .engaged = static_cast<uint16_t>(states_.engaged().to_ulong()),
          .paused = static_cast<uint16_t>(states_.paused().to_ulong())};
}

// Each change to the corrector between commands goes onto the tape, or a replay would differ.
void Loop::act(StepKind kind, MirrorSet mirrors) noexcept {
  cycle_.act(kind, mirrors);
  tape_writer_.event(states_.step_of(kind, mirrors), cycle_);
}

void Loop::announce_state() noexcept {
  positions_.record_ending();
  publish_status();
  report_.tell(states_.faulted() ? fault_event() : Event{.kind = EventKind::state});
  tape_writer_.event(states_.step_of(StepKind::state, {}), cycle_);
}

// The fault's ramp has not taken a step yet, so the commands are still those at the moment of the fault.
Event Loop::fault_event() noexcept {
  const MirrorSet unknown = output_.unknown();
  const uint64_t shape_number = report_.fault_shapes.push([&](std::span<float> shapes) {
    for (size_t at = 0; at < parameters().mirrors.size(); ++at) {
      const auto shape = parameters().mirrors[at].part_of(shapes);
      std::ranges::copy(cycle_.corrector().command(at), shape.begin());
      const MirrorLink& link = *output_.mirrors()[at];
      if (link.last_command().empty()) {
        if (unknown[at]) std::ranges::fill(shape, NAN);  // the corrector merely assumes `park`
      } else if (states_.stalled()[at]) {
        link.wire().decode(link.last_command(), shape);  // the corrector's command never left
      }
    }
  });
  return {.kind = EventKind::state,
          .culprits = static_cast<uint16_t>(states_.culprits().to_ulong()),
          .unknown_positions = static_cast<uint16_t>(unknown.to_ulong()),
          .shape_number = shape_number};
}

}  // namespace aortc
