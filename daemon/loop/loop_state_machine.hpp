// The loop's state, and every rule by which it changes: see "States" and "Faults" in docs/operating.md. It is
// told what happened and when, and touches no clock, engine or link, so it can be tested alone.
#pragma once

#include <cstdint>
#include <optional>

#include "daemon/loop/frame_health.hpp"
#include "daemon/loop/inbox.hpp"
#include "telemetry/recording/step.hpp"

namespace aortc {

class LoopStateMachine {
 public:
  // What a change of state needs the loop to do.
  class Effects {
   public:
    // Changes the corrector. It comes before the change of state, so the tape records the old state.
    virtual void act(StepKind kind, MirrorSet mirrors) noexcept = 0;
    // A mirror was closed, opened or paused, so the checks' history no longer applies.
    virtual void reset_checks() noexcept = 0;
    // The operator has closed a mirror, and so accepts the present light as the usual one.
    virtual void accept_light() noexcept = 0;
    virtual void announce_state() noexcept = 0;

   protected:
    ~Effects() = default;
  };

  struct LastRun {
    bool ended_uncleanly = false, ended_in_fault = false;
    MirrorSet left_position_unknown;
  };

  // Unless it is `supervised`, frames, light and the correction never change the state.
  LoopStateMachine(Effects& effects, MirrorSet all_mirrors, bool start_closed, bool supervised) noexcept
      : effects_(effects), all_mirrors_(all_mirrors), start_closed_(start_closed), supervised_(supervised) {}

  LoopState state() const noexcept { return state_; }
  Cause cause() const noexcept { return cause_; }
  bool faulted() const noexcept { return state_ == LoopState::fault; }
  // The mirrors that caused the present fault. There are none if its cause lies elsewhere.
  MirrorSet culprits() const noexcept { return culprits_; }
  // A mirror is engaged from its closing to its opening, and may be paused meanwhile.
  MirrorSet engaged() const noexcept { return engaged_; }
  MirrorSet paused() const noexcept { return paused_; }
  MirrorSet closed() const noexcept {
    return state_ == LoopState::closed ? engaged_ & ~paused_ : MirrorSet();
  }
  // The mirrors whose present command was dropped. It is repeated until they take it.
  MirrorSet stalled() const noexcept { return stalled_; }
  bool engine_lost() const noexcept { return engine_lost_; }
  bool stopping() const noexcept { return parking_ || engine_lost_; }
  // Whether `start: closed` is still to be carried out.
  bool wants_to_close() const noexcept { return close_when_able_; }
  // Whether an exit has waited long enough for a mirror that is behind.
  bool exit_is_overdue(int64_t now_ns) const noexcept;
  // Whether a run that ends now has ended cleanly.
  bool ends_cleanly(bool mirrors_at_park) const noexcept;
  Step step_of(StepKind kind, MirrorSet mirrors) const noexcept;

  // The start, the exit and the operator. An `obstacle` is what keeps the loop from closing now, if anything.
  void start(const LastRun& last_run, int64_t now_ns) noexcept;
  void close_as_configured(Refusal obstacle, int64_t now_ns) noexcept;
  Refusal obey(Order order, MirrorSet mirrors, Refusal obstacle, int64_t now_ns) noexcept;
  void begin_exit(int64_t now_ns) noexcept;
  void lose_engine(int64_t now_ns) noexcept;

  // The mirrors' drivers. A loop that is in `fault` already keeps its first cause.
  void fault(Cause cause, int64_t now_ns, MirrorSet culprits = {}) noexcept;
  void note_positions_known(int64_t now_ns) noexcept;
  // After each command: which mirrors were offered it, which took it, and which are on a ramp.
  void note_delivery(MirrorSet offered, MirrorSet taken, MirrorSet ramping, int64_t now_ns) noexcept;
  void forget_stall(size_t mirror) noexcept;
  bool stall_is_overdue(const SafetyParameters& safety, int64_t now_ns) const noexcept;

  // The frames.
  void before_command(const FrameHealth& health, int64_t now_ns) noexcept;
  void after_command(const FrameHealth& health, const SafetyParameters& safety, int64_t now_ns) noexcept;
  // Starts the clock on frames, if no frame has yet.
  void expect_frames(int64_t now_ns) noexcept { last_frame_ns_ = last_frame_ns_.value_or(now_ns); }
  void on_clock(const SafetyParameters& safety, int64_t now_ns) noexcept;
  // True once, when a neighbour limit has acted on every frame for a second.
  bool has_been_restrained(bool restrained, int64_t now_ns) noexcept;

 private:
  Refusal close(MirrorSet mirrors, Cause cause, Refusal obstacle, int64_t now_ns) noexcept;
  void stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept;
  void enter(LoopState state, Cause cause, int64_t now_ns, MirrorSet culprits = {}) noexcept;
  // A hold that the operator asked for neither resumes nor times out.
  bool holds_by_itself() const noexcept { return state_ == LoopState::hold && cause_ != Cause::request; }
  bool has_lagged_too_long(bool lagging, const SafetyParameters& safety, int64_t interval_ns) noexcept;

  Effects& effects_;
  const MirrorSet all_mirrors_;
  const bool start_closed_, supervised_;

  LoopState state_ = LoopState::open;
  Cause cause_ = Cause::start;
  MirrorSet engaged_, paused_, stalled_, culprits_;
  bool close_when_able_ = start_closed_;
  bool undisturbed_ = true;  // the last run ended cleanly, and this one has sent nothing
  bool parking_ = false, engine_lost_ = false;
  bool long_restrained_ = false;

  int64_t entered_ns_ = 0, lagged_ns_ = 0, good_frames_ = 0;
  int64_t last_progress_ns_ = 0;  // when the exit began, or a mirror last took a step of a ramp
  std::optional<int64_t> last_frame_ns_, stalled_since_ns_;
  std::optional<int64_t> saturated_since_ns_, non_finite_since_ns_, restrained_since_ns_;
};

}  // namespace aortc
