// The loop thread's work: it joins the cameras, the frame cycle, the state machine and the mirrors. After its
// construction it never allocates, locks, logs or touches a file.
#pragma once

#include <memory>
#include <vector>

#include "daemon/loop/frame_checks.hpp"
#include "daemon/loop/idle_wait.hpp"
#include "daemon/loop/part_gatherer.hpp"
#include "daemon/loop/position_tracker.hpp"
#include "daemon/loop/ramp_clock.hpp"

namespace aortc {
namespace ranks {
class Group;
}

// Sees each processed frame on the loop thread, after its command has left.
class FrameObserver {
 public:
  virtual ~FrameObserver() = default;
  virtual void observe(const MessageHeader& command_header, std::span<const float> slopes) noexcept = 0;
};

struct LoopPorts : OutputPorts {
  std::vector<std::unique_ptr<Source>> sources;  // one for each sensor
  FrameObserver* observer = nullptr;
  Tape* tape = nullptr;
  ranks::Group* ranks = nullptr;  // the others, if this is rank 0 of several
};

struct LoopOptions {
  bool start_closed = false;
  bool supervised = true;  // false: frames, light and the correction never change the state
  bool spin = false;
  bool wakes_ahead = false;  // of a frame, if it does not spin
  int64_t engine_timeout_ns = kSecondNs;
  size_t ranks = 1;
};

class Loop final : private LoopStateMachine::Effects {
 public:
  Loop(const Parameters& parameters, FrameEngine& engine, LoopPorts ports, const LoopOptions& options,
       Inbox& inbox, LoopReport& report);

  // Returns when the source is exhausted, or the ramp that follows an exit request or engine failure ends.
  void run() noexcept;

 private:
  // loop.cpp has the turns of the loop, and the commands that no frame carries.
  bool take_turn() noexcept;
  std::optional<Arrival> gather(int64_t now_ns) noexcept;
  bool has_run_out() const noexcept;
  bool has_left() const noexcept;
  void keep_time(int64_t now_ns) noexcept;
  void greet() noexcept;
  void send_on_own_clock(MirrorSet moving = {}, int64_t ramp_ns = 0) noexcept;
  void note_delivery(MirrorSet taken, int64_t now_ns) noexcept;
  void sleep() noexcept;
  const Parameters& parameters() const noexcept { return cycle_.parameters(); }
  // Only mirrors that are taking commands may move, so that each command is within a step of the last taken.
  MirrorSet listening() const noexcept {
    return output_.mirrors_where(&MirrorLink::takes_commands) & ~states_.stalled();
  }
  bool ramp_runs() const noexcept { return (cycle_.corrector().ramping() & listening()).any(); }

  // loop_frame.cpp has one frame.
  class LiveFrame;
  void process(const Arrival& arrival) noexcept;

  // loop_requests.cpp serves the other threads, and carries out what the state machine decides.
  void serve_inbox(int64_t now_ns) noexcept;
  void serve_handover(bool after_frame, int64_t now_ns) noexcept;
  Refusal obey(const MirrorOrder& order, int64_t now_ns) noexcept;
  Refusal obstacle_to_closing() const noexcept;
  Refusal take(const Handover& handover) noexcept;
  void lose_engine(int64_t now_ns) noexcept;
  LoopStatus status() const noexcept;
  void publish_status() noexcept { report_.loop_status.store(status(), std::memory_order_release); }
  void act(StepKind kind, MirrorSet mirrors) noexcept override;
  void reset_checks() noexcept override { checks_.reset(); }
  void accept_light() noexcept override { checks_.forget_flux(); }
  void announce_state() noexcept override;
  Event fault_event() noexcept;

  const LoopOptions options_;
  Inbox& inbox_;
  LoopReport& report_;
  FrameObserver* const observer_;

  Gatherer gatherer_;
  PartGatherer part_gatherer_;
  Output output_;
  FrameCycle cycle_;
  FrameChecks checks_;
  LoopStateMachine states_;
  TapeWriter tape_writer_;
  PositionTracker positions_;
  RampClock ramp_clock_;
  IdleWait idle_wait_;

  std::optional<int64_t> handover_asked_ns_;
  int64_t next_late_event_ns_ = 0;
};

}  // namespace aortc
