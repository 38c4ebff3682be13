// The part of Loop that changes its state: on request, and on a fault.
#include "daemon/loop/loop.hpp"

namespace aortc {

void Loop::serve_inbox(int64_t now_ns) noexcept {
  if (!engine_lost_ && inbox_.engine_failed.load(std::memory_order_relaxed)) lose_engine(now_ns);
  if (!parking_ && inbox_.exit_requested.load(std::memory_order_relaxed)) {
    parking_ = true;
    last_progress_ns_ = now_ns;
    close_when_able_ = false;
    act(StepKind::park, parameters_->all_mirrors());
    if (supervisor_.state() != LoopState::fault) enter({LoopState::open, Cause::exit}, now_ns);
  }
  if (!inbox_.orders.asked() || awaits_peer(now_ns)) return;
  inbox_.orders.answer([&](const MirrorOrder& order) {
    const Refusal refusal = obey(order, now_ns);
    greet();
    publish_status();
    return refusal;
  });
}

// Just after a frame there is the most time before the next. A frame that has begun is finished first,
// unless it began before the last set was whole: overlapping sets leave no better moment.
void Loop::serve_handover(bool after_frame, int64_t now_ns) noexcept {
  if (!inbox_.handovers.asked()) return handover_asked_ns_.reset();
  if (!handover_asked_ns_) handover_asked_ns_ = now_ns;
  if (now_ns - *handover_asked_ns_ > parameters_->safety.frame_timeout_ns)
    gatherer_.abandon_before(steady_ns());
  if (!after_frame && (gatherer_.mid_frame() || !camera_silent(now_ns))) return;
  handover_asked_ns_.reset();
  inbox_.handovers.answer([&](const Handover& handover) {
    const Refusal refusal = take(handover);
    publish_status();
    return refusal;
  });
}

Refusal Loop::obey(const MirrorOrder& order, int64_t now_ns) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  const Order kind = order.order;
  const MirrorSet mirrors = order.mirrors;
  if (kind == Order::close || kind == Order::flatten) {
    if (const Refusal refusal = place_as_stated(order); refusal != Refusal::none) return refusal;
    if (output_.unknown().any() || (mirrors.none() && !order.from.empty())) return Refusal::none;
  }
  if (kind == Order::close) {
    const bool closes_more = (mirrors & ~closed()).any();
    const Refusal refusal = close(mirrors, Cause::request, now_ns);
    if (closes_more && refusal == Refusal::none) checks_.forget_flux();
    return refusal;
  }
  if (supervisor_.state() == LoopState::fault && kind != Order::flatten) return Refusal::faulted;
  if (kind == Order::pause || kind == Order::resume) {
    if ((mirrors & engaged_).none()) return Refusal::not_closed;
    if (kind == Order::resume) return close(mirrors & engaged_, Cause::request, now_ns);
    stop({}, mirrors, now_ns);
    return Refusal::none;
  }
  close_when_able_ = false;
  if (kind == Order::flatten) act(StepKind::release, mirrors);
  if (supervisor_.state() != LoopState::open) stop(mirrors, {}, now_ns);
  return Refusal::none;
}

Refusal Loop::obstacle_to_closing() const noexcept {
  if (engine_ == nullptr) return Refusal::reshaping;
  if (!parameters_->can_close()) return Refusal::no_matrix;
  const MirrorSet present = output_.mirrors_where(&MirrorLink::attached) & ~stalled_;
  if (present != parameters_->all_mirrors() || !output_.offloads_attached()) return Refusal::no_mirror;
  // A driver that is merely a window behind is there, but one that has stopped reporting is not.
  return output_.mirrors_where(&MirrorLink::is_overdue).any() ? Refusal::no_mirror : Refusal::none;
}

Refusal Loop::close(MirrorSet mirrors, Cause cause, int64_t now_ns) noexcept {
  if (const Refusal refusal = obstacle_to_closing(); refusal != Refusal::none) return refusal;
  if ((mirrors & ~closed()).none()) return Refusal::none;
  close_when_able_ = false;
  act(StepKind::close, mirrors & ~(engaged_ & ~paused_));
  checks_.reset();
  engaged_ |= mirrors;
  paused_ &= ~mirrors;
  enter({LoopState::closed, cause}, now_ns);
  return Refusal::none;
}

// While any mirror goes on, the loop keeps its state, and the clocks that may end it.
void Loop::stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept {
  checks_.reset();
  engaged_ &= ~opened;
  paused_ = (paused_ | paused) & engaged_;
  if (engaged_.none()) return enter({LoopState::open, Cause::request}, now_ns);
  if (paused_ == engaged_) return enter({LoopState::hold, Cause::request}, now_ns);
  tell_state();
}

Refusal Loop::take(const Handover& handover) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  if (handover.engine == nullptr && engaged_.any()) return Refusal::not_open;
  const MirrorSet unbound = output_.unknown() | corrector_.outside_limits();
  for (size_t at = 0; at < parameters_->mirrors.size(); ++at) {
    if (unbound[at]) continue;
    if (const auto breach = handover.parameters->mirrors[at].first_breach(corrector_.command(at))) {
      inbox_.excluded = {at, *breach};
      return Refusal::limits_exclude_command;
    }
  }
  switch_to(handover, closed());
  return Refusal::none;
}

void Loop::switch_to(const Handover& handover, MirrorSet closed) noexcept {
  if (handover.engine == engine_ && engine_ != nullptr) {
    engine_->adopt();
  } else {
    gatherer_.forget();
  }
  engine_ = handover.engine;
  if (engine_ != nullptr && handover.parameters != parameters_) {
    corrector_.adopt(*handover.parameters, closed);
    checks_.adopt(*parameters_, *handover.parameters);
    parameters_ = handover.parameters;
    publish_status();  // whoever sees the new generation must also see its ramp
    report_.generation.add();
    tape_writer_.event(step_of(parameters_->reverts ? StepKind::revert : StepKind::parameters, {}),
                       *parameters_, corrector_);
  }
  prepare_carry();
}

// Whatever changes the corrector between commands goes through here, switch_to() or place(), and so onto the
// tape.
void Loop::act(StepKind kind, MirrorSet mirrors) noexcept {
  if (kind == StepKind::close) {
    corrector_.close(mirrors);
  } else if (kind == StepKind::release) {
    corrector_.release(mirrors);
  } else if (kind == StepKind::mark) {
    corrector_.mark();
  } else if (kind == StepKind::rewind) {
    corrector_.rewind(mirrors);
  } else {
    corrector_.abandon(kind == StepKind::park);
  }
  prepare_carry();
  tape_writer_.event(step_of(kind, mirrors), *parameters_, corrector_);
}

void Loop::enter(Condition condition, int64_t now_ns) noexcept {
  const bool faulted = condition.state == LoopState::fault;
  if (faulted) {
    close_when_able_ = false;
    act(parking_ ? StepKind::park : StepKind::abandon, parameters_->all_mirrors());
  }
  if (faulted || condition.state == LoopState::open) {
    engaged_ = paused_ = {};
    checks_.reset();
  }
  supervisor_.enter(condition, now_ns);
  record_ending();
  tell_state();
}

// A start that fails before the loop runs leaves the last run's ending as it was.
void Loop::record_ending() noexcept {
  const Ending ending = supervisor_.state() == LoopState::fault ? Ending::fault : Ending::unclean;
  for (size_t at = 0; running_ && at < output_.mirrors().size(); ++at) output_.mirrors()[at]->record(ending);
}

void Loop::tell_state() noexcept {
  publish_status();
  report_.tell({.kind = EventKind::state});
  tape_writer_.event(step_of(StepKind::state, {}), *parameters_, corrector_);
}

void Loop::supervise(const std::optional<Condition>& verdict, int64_t now_ns) noexcept {
  if (verdict && options_.supervised) enter(*verdict, now_ns);
}

void Loop::lose_engine(int64_t now_ns) noexcept {
  engine_ = nullptr;
  engine_lost_ = true;
  last_progress_ns_ = now_ns;
  inbox_.engine_failed.store(true, std::memory_order_relaxed);
  enter({LoopState::fault, Cause::engine_failure}, now_ns);
}

void Loop::prepare_carry() noexcept {
  if (engine_ == nullptr) return;
  corrector_.prepare(engine_->buffers());
  engine_->feedback_ready();
}

Step Loop::step_of(StepKind kind, MirrorSet mirrors) const noexcept {
  return {.kind = kind,
          .cause = supervisor_.cause(),
          .state = supervisor_.state(),
          .mirrors = static_cast<uint16_t>(mirrors.to_ulong()),
          .closed = static_cast<uint16_t>(closed().to_ulong())};
}

LoopStatus Loop::loop_status() const noexcept {
  const bool attached = output_.mirrors_where(&MirrorLink::attached) == parameters_->all_mirrors();
  const bool stuck = supervisor_.state() == LoopState::fault &&
                     (stalled_ | output_.mirrors_where(&MirrorLink::is_overdue)).any();
  return {.state = supervisor_.state(),
          .cause = supervisor_.cause(),
          .settled = corrector_.ramping().none(),
          .attached = attached,
          .movable = attached && output_.unknown().none() && !stuck,
          .diverging = checks_.diverging(),
          .engaged = static_cast<uint16_t>(engaged_.to_ulong()),
          .paused = static_cast<uint16_t>(paused_.to_ulong())};
}

}  // namespace aortc
