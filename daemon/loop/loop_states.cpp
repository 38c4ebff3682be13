// The half of Loop that changes its state: on request, on a peer's coming or going, and on a fault.
#include "daemon/loop/loop.hpp"

namespace aortc {

bool Loop::follow_peers(int64_t now_ns) noexcept {
  const PeerChange change = output_.poll_peers();
  if (change == PeerChange::attached) report_.tell({.kind = EventKind::mirror_attached});
  if (change == PeerChange::detached) {
    stalled_since_ns_.reset();
    report_.tell({.kind = EventKind::mirror_detached});
    if (supervisor_.state() != LoopState::fault) enter({LoopState::fault, Cause::mirror_lost}, now_ns);
  }
  if (stalled_since_ns_ && now_ns - *stalled_since_ns_ >= parameters_->safety.frame_timeout_ns &&
      supervisor_.state() != LoopState::fault) {
    enter({LoopState::fault, Cause::mirror_stalled}, now_ns);
  }
  if (close_when_able_) close(Cause::start, now_ns);
  if (change == PeerChange::attached) {
    publish_posture();
    send_on_own_clock();
  }
  return change != PeerChange::none;
}

void Loop::serve_inbox(int64_t now_ns) noexcept {
  if (!engine_lost_ && inbox_.engine_failed.load(std::memory_order_relaxed)) lose_engine(now_ns);
  if (!parking_ && inbox_.exit_requested.load(std::memory_order_relaxed)) {
    parking_ = true;
    close_when_able_ = false;
    release_correction();
    if (supervisor_.state() != LoopState::fault) enter({LoopState::open, Cause::exit}, now_ns);
  }
  inbox_.orders.answer([&](Order order) {
    const Refusal refusal = obey(order, now_ns);
    publish_posture();
    return refusal;
  });
}

// Just after a frame there is the most time before the next. A frame that has begun is finished first.
void Loop::serve_handover(bool after_frame, int64_t now_ns) noexcept {
  if (!inbox_.handovers.asked()) return handover_asked_ns_.reset();
  if (!handover_asked_ns_) handover_asked_ns_ = now_ns;
  if (now_ns - *handover_asked_ns_ > parameters_->safety.frame_timeout_ns)
    intake_.abandon_before(steady_ns());
  if (intake_.gathering() || !(after_frame || camera_silent(now_ns))) return;
  handover_asked_ns_.reset();
  inbox_.handovers.answer([&](const Handover& handover) {
    const Refusal refusal = take(handover);
    publish_posture();
    return refusal;
  });
}

Refusal Loop::obey(Order order, int64_t now_ns) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  const LoopState state = supervisor_.state();
  if (order == Order::close) return close(Cause::request, now_ns);
  if (state == LoopState::fault && order != Order::flatten) return Refusal::faulted;
  if (order == Order::pause || order == Order::resume) {
    if (state == LoopState::open) return Refusal::not_closed;
    if (order == Order::resume) return close(Cause::request, now_ns);
    enter({LoopState::hold, Cause::request}, now_ns);
    return Refusal::none;
  }
  close_when_able_ = false;
  if (order == Order::flatten) release_correction();
  if (state != LoopState::open) enter({LoopState::open, Cause::request}, now_ns);
  return Refusal::none;
}

Refusal Loop::close(Cause cause, int64_t now_ns) noexcept {
  if (engine_ == nullptr) return Refusal::reshaping;
  if (!parameters_->can_close()) return Refusal::no_matrix;
  if (!mirror_listens()) return Refusal::no_mirror;
  if (supervisor_.state() == LoopState::closed) return Refusal::none;
  close_when_able_ = false;
  if (const auto correction = guard_.interrupt_release()) controller_.follow(*correction);
  prepare_carry();
  enter({LoopState::closed, cause}, now_ns);
  return Refusal::none;
}

Refusal Loop::take(const Handover& handover) noexcept {
  if (parking_ || engine_lost_) return Refusal::stopping;
  const LoopState state = supervisor_.state();
  if (handover.engine == nullptr && (state == LoopState::closed || state == LoopState::hold)) {
    return Refusal::not_open;
  }
  if (const auto actuator = first_outside_limits(guard_.present(), handover.parameters->actuator)) {
    inbox_.excluded = {*actuator, guard_.present()[*actuator]};
    return Refusal::limits_exclude_command;
  }

  if (handover.engine == engine_ && engine_ != nullptr) engine_->adopt();
  engine_ = handover.engine;
  if (engine_ != nullptr && handover.parameters != parameters_) {
    guard_.adopt(*handover.parameters,
                 state == LoopState::closed ? std::span<const float>() : controller_.held());
    parameters_ = handover.parameters;
    report_.generation.add();
  }
  prepare_carry();
  return Refusal::none;
}

void Loop::enter(Condition condition, int64_t now_ns) noexcept {
  const bool faulted = condition.state == LoopState::fault;
  if (faulted) {
    close_when_able_ = false;
    release_correction();
  }
  if (journal_ != nullptr)
    journal_->record_ending(faulted ? Journal::Ending::fault : Journal::Ending::unclean);
  supervisor_.enter(condition, now_ns);
  publish_posture();
  report_.tell({.kind = EventKind::state});
}

void Loop::supervise(const std::optional<Condition>& verdict, int64_t now_ns) noexcept {
  if (verdict && options_.supervised) enter(*verdict, now_ns);
}

void Loop::release_correction() noexcept {
  controller_.reset();
  if (parking_) {
    guard_.release_to_park();
  } else {
    guard_.release();
  }
}

void Loop::lose_engine(int64_t now_ns) noexcept {
  engine_ = nullptr;
  engine_lost_ = true;
  inbox_.engine_failed.store(true, std::memory_order_relaxed);
  enter({LoopState::fault, Cause::engine_failure}, now_ns);
}

void Loop::prepare_carry() noexcept {
  if (engine_ != nullptr) controller_.prepare_carry(*parameters_, engine_->buffers().carry);
}

void Loop::publish_posture() noexcept {
  report_.posture.store({.state = supervisor_.state(),
                         .cause = supervisor_.cause(),
                         .settled = !guard_.ramping(),
                         .attached = output_.all_attached()},
                        std::memory_order_release);
}

}  // namespace aortc
