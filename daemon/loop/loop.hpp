#pragma once

#include <poll.h>

#include <functional>
#include <memory>
#include <vector>

#include "daemon/loop/gatherer.hpp"
#include "daemon/loop/inbox.hpp"
#include "daemon/loop/journal.hpp"
#include "daemon/loop/output.hpp"
#include "daemon/loop/scribe.hpp"
#include "daemon/loop/stage_clock.hpp"
#include "daemon/loop/supervisor.hpp"
#include "pipeline/corrector.hpp"

namespace aortc {

// Sees each processed frame on the loop thread, after its command has left.
class FrameObserver {
 public:
  virtual ~FrameObserver() = default;
  virtual void observe(const MessageHeader& command_header, std::span<const float> slopes) noexcept = 0;
};

struct LoopPorts {
  std::vector<std::unique_ptr<Source>> sources;  // one for each sensor
  Output::Sinks sinks;                           // one for each mirror
  Output::Sinks offload_sinks;                   // one for each offload, null where it goes to a mirror
  Journal* journal = nullptr;
  FrameObserver* observer = nullptr;
  Tape* tape = nullptr;
};

struct LoopOptions {
  bool start_closed = false;
  bool supervised = true;  // false: frames, light and saturation never change the state
  bool spin = false;
  int64_t engine_timeout_ns = kSecondNs;
};

// The loop thread's work. After construction it never allocates, locks, logs or touches a file.
class Loop {
 public:
  // The mirror is taken to be at the journal's last command, which must be within the limits, or parked.
  Loop(const Parameters& parameters, Engine& engine, LoopPorts ports, const LoopOptions& options,
       Inbox& inbox, LoopReport& report);

  // Returns when the source is exhausted, or the ramp that follows an exit request or engine failure ends.
  void run() noexcept;

  // loop_replay.cpp. A recording stands in for the ports, the clock and the operator, and an engine comes
  // with the first handover.
  Loop(const Parameters& parameters, const LoopOptions& options, Inbox& inbox, LoopReport& report);
  void restore(StateWalk& state) { corrector_.walk(state); }
  void play_handover(const Handover& handover, MirrorSet closed) noexcept { switch_to(handover, closed); }
  // Any step that adopts nothing. A frame's pixels lie in the engine's buffers. `inspect` sees the results of
  // a step that sends. False if the engine did not answer.
  [[nodiscard]] bool play(const Step& step, const std::function<void(const Corrector&)>& inspect);

 private:
  Loop(const Parameters& parameters, Engine* engine, LoopPorts&& ports, const LoopOptions& options,
       Inbox& inbox, LoopReport& report, const std::optional<Journal::Remains>& remains);

  // loop.cpp: frames and time
  void rehearse() noexcept;
  bool step() noexcept;
  void process(const Arrival& arrival) noexcept;
  [[nodiscard]] bool run_engine(int64_t deadline_ns) noexcept;
  bool steer(const Step& step) noexcept;
  std::optional<bool> learn(int64_t deadline_ns) noexcept;
  void report_timing(const Arrival& arrival, int64_t sent_ns, Step& step) noexcept;
  void report_stages(const Arrival& arrival, const StageTimes& stages) noexcept;
  void keep_time(int64_t now_ns) noexcept;
  // Nothing moves unheard, so that a mirror's next command is always within a step of its last.
  MirrorSet listening() const noexcept { return output_.attached() & ~stalled_; }
  bool all_listen() const noexcept { return listening() == parameters_->all_mirrors(); }
  bool ramp_runs() const noexcept { return (corrector_.ramping() & listening()).any(); }
  bool has_left() const noexcept;
  int64_t ramp_elapsed_ns(int64_t now_ns) noexcept;
  int64_t silence_ns() const noexcept;
  bool camera_silent(int64_t now_ns) const noexcept;
  void send_on_own_clock(MirrorSet moving = {}, int64_t ramp_ns = 0) noexcept;
  void note_delivery(MirrorSet taken) noexcept;
  void sleep() noexcept;

  // loop_states.cpp: states and requests
  bool follow_peers(int64_t now_ns) noexcept;
  void note_peer(const Output::Change& peer, int64_t now_ns) noexcept;
  void serve_inbox(int64_t now_ns) noexcept;
  void serve_handover(bool after_frame, int64_t now_ns) noexcept;
  Refusal obey(const MirrorOrder& order, int64_t now_ns) noexcept;
  Refusal close(MirrorSet mirrors, Cause cause, int64_t now_ns) noexcept;
  void stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept;
  MirrorSet closed() const noexcept {
    return supervisor_.state() == LoopState::closed ? engaged_ & ~paused_ : MirrorSet();
  }
  Refusal take(const Handover& handover) noexcept;
  void switch_to(const Handover& handover, MirrorSet closed) noexcept;
  void act(StepKind kind, MirrorSet mirrors) noexcept;
  void enter(Condition condition, int64_t now_ns) noexcept;
  void tell_state() noexcept;
  void supervise(const std::optional<Condition>& verdict, int64_t now_ns) noexcept;

  void lose_engine(int64_t now_ns) noexcept;
  void prepare_carry() noexcept;
  Step step_of(StepKind kind, MirrorSet mirrors) const noexcept;
  Posture posture() const noexcept;
  void publish_posture() noexcept { report_.posture.store(posture(), std::memory_order_release); }

  const Parameters* parameters_;
  Engine* engine_;  // null while it is replaced, and once it has failed
  const LoopOptions options_;
  Inbox& inbox_;
  LoopReport& report_;
  Journal* const journal_;
  FrameObserver* const observer_;

  std::vector<float> delivered_;  // what the mirrors last took
  Gatherer gatherer_;
  Corrector corrector_;
  Output output_;
  Supervisor supervisor_;
  Scribe scribe_;
  std::vector<pollfd> wake_fds_;

  MirrorSet engaged_, paused_;  // see Posture
  bool close_when_able_;
  bool undisturbed_;  // the last run ended cleanly, and this one has sent nothing
  bool parking_ = false;
  bool engine_lost_ = false;
  int64_t ramp_clock_ns_ = 0;
  int64_t last_tick_ns_ = 0;
  int64_t next_late_event_ns_ = 0;
  std::optional<int64_t> last_frame_sent_ns_, handover_asked_ns_;
  MirrorSet stalled_;  // their present command was dropped, and is repeated until taken
  std::optional<int64_t> stalled_since_ns_;
};

}  // namespace aortc
