// The part of Loop that changes its state: on request, on a peer's coming or going, and on a fault.
#include "daemon/loop/loop.hpp"

namespace aortc {

bool Loop::follow_peers(int64_t now_ns) noexcept {
  bool changed = false;
  bool greet = false;
  // Bounded, so that a flood of peers cannot keep the loop from its frames.
  for (size_t changes = 0; changes < 2 * kMaxListEntries; ++changes) {
    const Output::Change peer = output_.poll_peers();
    if (peer.change == PeerChange::none) break;
    note_peer(peer, now_ns);
    changed = true;
    greet |= peer.of_mirror && peer.change == PeerChange::attached;
  }
  if (stalled_since_ns_ && now_ns - *stalled_since_ns_ >= parameters_->safety.frame_timeout_ns &&
      supervisor_.state() != LoopState::fault) {
    enter({LoopState::fault, Cause::mirror_stalled}, now_ns);
  }
  if (close_when_able_) close(parameters_->all_mirrors(), Cause::start, now_ns);
  if (greet) {
    publish_posture();
    send_on_own_clock();
  }
  return changed;
}

void Loop::note_peer(const Output::Change& peer, int64_t now_ns) noexcept {
  using enum EventKind;
  const bool joined = peer.change == PeerChange::attached;
  if (!peer.of_mirror)
    return report_.tell({.kind = joined ? offload_attached : offload_detached, .source = peer.which});
  report_.tell({.kind = joined ? mirror_attached : mirror_detached, .source = peer.which});
  if (joined) return;
  stalled_[peer.which] = false;
  if (stalled_.none()) stalled_since_ns_.reset();
  if (supervisor_.state() != LoopState::fault) enter({LoopState::fault, Cause::mirror_lost}, now_ns);
}

void Loop::serve_inbox(int64_t now_ns) noexcept {
  if (!engine_lost_ && inbox_.engine_failed.load(std::memory_order_relaxed)) lose_engine(now_ns);
  if (!parking_ && inbox_.exit_requested.load(std::memory_order_relaxed)) {
    parking_ = true;
    close_when_able_ = false;
    act(StepKind::park, parameters_->all_mirrors());
    if (supervisor_.state() != LoopState::fault) enter({LoopState::open, Cause::exit}, now_ns);
  }
  inbox_.orders.answer([&](const MirrorOrder& order) {
    const Refusal refusal = obey(order, now_ns);
    publish_posture();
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
    publish_posture();
    return refusal;
  });
}

Refusal Loop::obey(const MirrorOrder& order, int64_t now_ns) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  const auto [kind, mirrors] = order;
  if (kind == Order::close) return close(mirrors, Cause::request, now_ns);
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

Refusal Loop::close(MirrorSet mirrors, Cause cause, int64_t now_ns) noexcept {
  if (engine_ == nullptr) return Refusal::reshaping;
  if (!parameters_->can_close()) return Refusal::no_matrix;
  if (!all_listen() || !output_.offloads_attached()) return Refusal::no_mirror;
  if ((mirrors & ~closed()).none()) return Refusal::none;
  close_when_able_ = false;
  act(StepKind::close, mirrors & ~(engaged_ & ~paused_));
  engaged_ |= mirrors;
  paused_ &= ~mirrors;
  enter({LoopState::closed, cause}, now_ns);
  return Refusal::none;
}

// While any mirror goes on, the loop keeps its state, and the clocks that may end it.
void Loop::stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept {
  engaged_ &= ~opened;
  paused_ = (paused_ | paused) & engaged_;
  if (engaged_.none()) return enter({LoopState::open, Cause::request}, now_ns);
  if (paused_ == engaged_) return enter({LoopState::hold, Cause::request}, now_ns);
  tell_state();
}

Refusal Loop::take(const Handover& handover) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  if (handover.engine == nullptr && engaged_.any()) return Refusal::not_open;
  for (size_t at = 0; at < parameters_->mirrors.size(); ++at) {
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
    parameters_ = handover.parameters;
    publish_posture();  // whoever sees the new generation must also see its ramp
    report_.generation.add();
    scribe_.event(step_of(parameters_->reverts ? StepKind::revert : StepKind::parameters, {}), *parameters_,
                  corrector_);
  }
  prepare_carry();
}

// Whatever changes the corrector between commands goes through here or switch_to(), and so onto the tape.
void Loop::act(StepKind kind, MirrorSet mirrors) noexcept {
  if (kind == StepKind::close) {
    corrector_.close(mirrors);
  } else if (kind == StepKind::release) {
    corrector_.release(mirrors);
  } else {
    corrector_.abandon(kind == StepKind::park);
  }
  prepare_carry();
  scribe_.event(step_of(kind, mirrors), *parameters_, corrector_);
}

void Loop::enter(Condition condition, int64_t now_ns) noexcept {
  const bool faulted = condition.state == LoopState::fault;
  if (faulted) {
    close_when_able_ = false;
    act(parking_ ? StepKind::park : StepKind::abandon, parameters_->all_mirrors());
  }
  if (faulted || condition.state == LoopState::open) engaged_ = paused_ = {};
  if (journal_ != nullptr)
    journal_->record_ending(faulted ? Journal::Ending::fault : Journal::Ending::unclean);
  supervisor_.enter(condition, now_ns);
  tell_state();
}

void Loop::tell_state() noexcept {
  publish_posture();
  report_.tell({.kind = EventKind::state});
  scribe_.event(step_of(StepKind::state, {}), *parameters_, corrector_);
}

void Loop::supervise(const std::optional<Condition>& verdict, int64_t now_ns) noexcept {
  if (verdict && options_.supervised) enter(*verdict, now_ns);
}

void Loop::lose_engine(int64_t now_ns) noexcept {
  engine_ = nullptr;
  engine_lost_ = true;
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

Posture Loop::posture() const noexcept {
  return {.state = supervisor_.state(),
          .cause = supervisor_.cause(),
          .settled = corrector_.ramping().none(),
          .attached = output_.attached() == parameters_->all_mirrors(),
          .engaged = static_cast<uint16_t>(engaged_.to_ulong()),
          .paused = static_cast<uint16_t>(paused_.to_ulong())};
}

}  // namespace aortc
