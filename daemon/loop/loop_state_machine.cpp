#include "daemon/loop/loop_state_machine.hpp"

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr int64_t kExitPatienceNs = kSecondNs / 2;

bool has_lasted_a_second(bool happening, std::optional<int64_t>& since_ns, int64_t now_ns) {
  if (!happening) {
    since_ns.reset();
    return false;
  }
  if (!since_ns) since_ns = now_ns;
  return now_ns - *since_ns >= kSecondNs;
}

}  // namespace

bool LoopStateMachine::exit_is_overdue(int64_t now_ns) const noexcept {
  return now_ns - last_progress_ns_ > kExitPatienceNs;
}

bool LoopStateMachine::ends_cleanly(bool mirrors_at_park) const noexcept {
  return parking_ && !faulted() && ((mirrors_at_park && stalled_.none()) || undisturbed_);
}

Step LoopStateMachine::step_of(StepKind kind, MirrorSet mirrors) const noexcept {
  return {.kind = kind,
          .cause = cause_,
          .state = state_,
          .mirrors = static_cast<uint16_t>(mirrors.to_ulong()),
          .closed = static_cast<uint16_t>(closed().to_ulong())};
}

void LoopStateMachine::start(const LastRun& last_run, int64_t now_ns) noexcept {
  undisturbed_ = !last_run.ended_uncleanly && !last_run.ended_in_fault;
  if (last_run.ended_uncleanly) return enter(LoopState::fault, Cause::unclean_exit, now_ns);
  if (last_run.ended_in_fault) return enter(LoopState::fault, Cause::earlier_fault, now_ns);
  if (last_run.left_position_unknown.any())
    return enter(LoopState::fault, Cause::position_unknown, now_ns, last_run.left_position_unknown);
  enter(LoopState::open, Cause::start, now_ns);
}

void LoopStateMachine::close_as_configured(Refusal obstacle, int64_t now_ns) noexcept {
  if (close_when_able_) close(all_mirrors_, Cause::start, obstacle, now_ns);
}

Refusal LoopStateMachine::obey(Order order, MirrorSet mirrors, Refusal obstacle, int64_t now_ns) noexcept {
  if (stopping()) return Refusal::stopping;
  if (order == Order::close) {
    const bool closes_more = (mirrors & ~closed()).any();
    const Refusal refusal = close(mirrors, Cause::request, obstacle, now_ns);
    if (closes_more && refusal == Refusal::none) effects_.accept_light();
    return refusal;
  }
  if (faulted() && order != Order::flatten) return Refusal::faulted;
  if (order == Order::pause || order == Order::resume) {
    if ((mirrors & engaged_).none()) return Refusal::not_closed;
    if (order == Order::resume) return close(mirrors & engaged_, Cause::request, obstacle, now_ns);
    stop({}, mirrors, now_ns);
    return Refusal::none;
  }
  close_when_able_ = false;
  if (order == Order::flatten) effects_.act(StepKind::release, mirrors);
  if (state_ != LoopState::open) stop(mirrors, {}, now_ns);
  return Refusal::none;
}

void LoopStateMachine::begin_exit(int64_t now_ns) noexcept {
  if (std::exchange(parking_, true)) return;
  last_progress_ns_ = now_ns;
  close_when_able_ = false;
  effects_.act(StepKind::park, all_mirrors_);
  if (!faulted()) enter(LoopState::open, Cause::exit, now_ns);
}

void LoopStateMachine::lose_engine(int64_t now_ns) noexcept {
  engine_lost_ = true;
  last_progress_ns_ = now_ns;
  enter(LoopState::fault, Cause::engine_failure, now_ns);
}

void LoopStateMachine::fault(Cause cause, int64_t now_ns, MirrorSet culprits) noexcept {
  if (!faulted()) enter(LoopState::fault, cause, now_ns, culprits);
}

// A start that only waited for a driver's report goes on as if it had known the position.
void LoopStateMachine::note_positions_known(int64_t now_ns) noexcept {
  if (!faulted() || cause_ != Cause::position_unknown || !undisturbed_ || parking_) return;
  enter(LoopState::open, Cause::start, now_ns);
  close_when_able_ = start_closed_;
}

void LoopStateMachine::note_delivery(MirrorSet offered, MirrorSet taken, MirrorSet ramping,
                                     int64_t now_ns) noexcept {
  stalled_ = (stalled_ | offered) & ~taken;
  if (stalled_.none()) stalled_since_ns_.reset();
  if (stalled_.any() && !stalled_since_ns_) stalled_since_ns_ = now_ns;
  if (taken.any()) undisturbed_ = false;
  if ((taken & ramping).any()) last_progress_ns_ = now_ns;
}

void LoopStateMachine::forget_stall(size_t mirror) noexcept {
  stalled_[mirror] = false;
  if (stalled_.none()) stalled_since_ns_.reset();
}

bool LoopStateMachine::stall_is_overdue(const SafetyParameters& safety, int64_t now_ns) const noexcept {
  return stalled_since_ns_ && now_ns - *stalled_since_ns_ >= safety.frame_timeout_ns;
}

void LoopStateMachine::before_command(const FrameHealth& health, int64_t now_ns) noexcept {
  if (!supervised_ || state_ != LoopState::closed || (health.fresh && health.lit)) return;
  enter(LoopState::hold, health.fresh ? Cause::low_light : Cause::frame_timeout, now_ns);
}

void LoopStateMachine::after_command(const FrameHealth& health, const SafetyParameters& safety,
                                     int64_t now_ns) noexcept {
  if (!supervised_ || health.stale) return;
  const int64_t interval_ns = now_ns - std::exchange(last_frame_ns_, now_ns).value_or(now_ns);
  if (holds_by_itself()) {
    const bool good = health.fresh && health.lit && !health.dim && !health.frozen;
    good_frames_ = good ? good_frames_ + 1 : 0;
    if (good_frames_ >= safety.resume_frames) return enter(LoopState::closed, Cause::resumed, now_ns);
  }
  if (state_ != LoopState::closed) return;
  if (health.dim) return enter(LoopState::hold, Cause::low_light, now_ns);
  if (health.frozen) return enter(LoopState::hold, Cause::frozen, now_ns);
  if (health.swinging.any()) return fault(Cause::unstable, now_ns, health.swinging);
  if (has_lagged_too_long(health.mirror_lagging.any(), safety, interval_ns))
    return fault(Cause::mirror_stalled, now_ns, health.mirror_lagging);
  if (has_lasted_a_second(!health.finite, non_finite_since_ns_, now_ns))
    return fault(Cause::non_finite, now_ns);
  if (has_lasted_a_second(health.saturated.any(), saturated_since_ns_, now_ns))
    fault(Cause::saturation, now_ns, health.saturated);
}

void LoopStateMachine::on_clock(const SafetyParameters& safety, int64_t now_ns) noexcept {
  if (!supervised_ || !last_frame_ns_) return;
  const bool silent = now_ns - std::max(*last_frame_ns_, entered_ns_) >= safety.frame_timeout_ns;
  if (state_ == LoopState::closed && silent) return enter(LoopState::hold, Cause::frame_timeout, now_ns);
  if (!holds_by_itself()) return;
  if (silent) good_frames_ = 0;
  if (now_ns - entered_ns_ >= safety.hold_ns) fault(cause_, now_ns);
}

bool LoopStateMachine::has_been_restrained(bool restrained, int64_t now_ns) noexcept {
  const bool was =
      std::exchange(long_restrained_, has_lasted_a_second(restrained, restrained_since_ns_, now_ns));
  return long_restrained_ && !was;
}

Refusal LoopStateMachine::close(MirrorSet mirrors, Cause cause, Refusal obstacle, int64_t now_ns) noexcept {
  if (obstacle != Refusal::none) return obstacle;
  if ((mirrors & ~closed()).none()) return Refusal::none;
  close_when_able_ = false;
  effects_.act(StepKind::close, mirrors & ~(engaged_ & ~paused_));
  effects_.reset_checks();
  engaged_ |= mirrors;
  paused_ &= ~mirrors;
  enter(LoopState::closed, cause, now_ns);
  return Refusal::none;
}

// While any mirror stays closed, the loop keeps its state and the timers that may end it.
void LoopStateMachine::stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept {
  effects_.reset_checks();
  engaged_ &= ~opened;
  paused_ = (paused_ | paused) & engaged_;
  if (engaged_.none()) return enter(LoopState::open, Cause::request, now_ns);
  if (paused_ == engaged_) return enter(LoopState::hold, Cause::request, now_ns);
  effects_.announce_state();
}

void LoopStateMachine::enter(LoopState state, Cause cause, int64_t now_ns, MirrorSet culprits) noexcept {
  if (state == LoopState::fault) {
    close_when_able_ = false;
    effects_.act(parking_ ? StepKind::park : StepKind::abandon, all_mirrors_);
  }
  if (state == LoopState::fault || state == LoopState::open) {
    engaged_ = paused_ = {};
    effects_.reset_checks();
  }
  state_ = state;
  cause_ = cause;
  culprits_ = culprits;
  entered_ns_ = now_ns;
  saturated_since_ns_.reset();
  non_finite_since_ns_.reset();
  good_frames_ = lagged_ns_ = 0;
  effects_.announce_state();
}

// A stock ZeroMQ peer that is too slow empties the link in bursts, so time in between makes up for little.
bool LoopStateMachine::has_lagged_too_long(bool lagging, const SafetyParameters& safety,
                                           int64_t interval_ns) noexcept {
  if (!safety.slow_mirror_ns) return false;
  const int64_t counted_ns = std::min(interval_ns, *safety.slow_mirror_ns / 10);
  lagged_ns_ = std::max<int64_t>(0, lagged_ns_ + (lagging ? counted_ns : -counted_ns / 10));
  return lagged_ns_ >= *safety.slow_mirror_ns;
}

}  // namespace aortc
