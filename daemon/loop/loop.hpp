#pragma once

#include <poll.h>

#include <functional>
#include <memory>
#include <vector>

#include "daemon/loop/frame_checks.hpp"
#include "daemon/loop/gatherer.hpp"
#include "daemon/loop/inbox.hpp"
#include "daemon/loop/output.hpp"
#include "daemon/loop/stage_clock.hpp"
#include "daemon/loop/supervisor.hpp"
#include "daemon/loop/tape_writer.hpp"
#include "pipeline/command/corrector.hpp"

namespace aortc {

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
};

struct LoopOptions {
  bool start_closed = false;
  bool supervised = true;  // false: frames, light and the correction never change the state
  bool spin = false;
  int64_t engine_timeout_ns = kSecondNs;
};

// The loop thread's work. After construction it never allocates, locks, logs or touches a file.
class Loop {
 public:
  // Each mirror is where its journal says, or else parked.
  Loop(const Parameters& parameters, Engine& engine, LoopPorts ports, const LoopOptions& options,
       Inbox& inbox, LoopReport& report);

  // Returns when the source is exhausted, or the ramp that follows an exit request or engine failure ends.
  void run() noexcept;

  // loop_replay.cpp. A recording stands in for the ports, the clock and the operator, and an engine comes
  // with the first handover.
  Loop(const Parameters& parameters, const LoopOptions& options, Inbox& inbox, LoopReport& report);
  void restore(StateVisitor& state) { corrector_.visit_state(state); }
  void play_handover(const Handover& handover, MirrorSet closed) noexcept { switch_to(handover, closed); }
  void play_placement(size_t mirror, std::span<const float> position) noexcept;
  // Any step that adopts and places nothing. A frame's pixels lie in the engine's buffers. `inspect` sees the
  // results of a step that sends. False if the engine did not answer.
  [[nodiscard]] bool play(const Step& step, const std::function<void(const Corrector&)>& inspect);

 private:
  Loop(const Parameters& parameters, Engine* engine, LoopPorts&& ports, const LoopOptions& options,
       Inbox& inbox, LoopReport& report);

  // loop.cpp: frames and time
  void rehearse() noexcept;
  bool step() noexcept;
  void process(const Arrival& arrival) noexcept;
  [[nodiscard]] bool run_engine(int64_t deadline_ns) noexcept;
  bool steer(const Step& step) noexcept;
  std::optional<bool> update_law(int64_t deadline_ns) noexcept;
  void judge(FrameHealth health, const Step& step, int64_t now_ns) noexcept;
  void report_timing(const Arrival& arrival, int64_t sent_ns, Step& step) noexcept;
  void report_stages(const Arrival& arrival, const StageTimes& stages) noexcept;
  void keep_time(int64_t now_ns) noexcept;
  // Only mirrors that are taking commands may move, so that each command is within a step of the last taken.
  MirrorSet listening() const noexcept {
    return output_.mirrors_where(&MirrorLink::takes_commands) & ~stalled_;
  }
  bool ramp_runs() const noexcept { return (corrector_.ramping() & listening()).any(); }
  bool has_left() const noexcept;
  int64_t ramp_elapsed_ns(int64_t now_ns) noexcept;
  int64_t silence_ns() const noexcept;
  bool camera_silent(int64_t now_ns) const noexcept;
  void send_on_own_clock(MirrorSet moving = {}, int64_t ramp_ns = 0) noexcept;
  void note_delivery(MirrorSet taken, int64_t now_ns) noexcept;
  void sleep() noexcept;

  // loop_peers.cpp: drivers, and where their mirrors are
  std::vector<float> starting_positions();
  void start_from_last_run();
  bool follow_peers(int64_t now_ns) noexcept;
  void greet() noexcept;
  bool follow_mirror(size_t mirror, int64_t now_ns) noexcept;
  bool follow_offload(size_t offload, int64_t now_ns) noexcept;
  void take_shape(size_t mirror, int64_t now_ns) noexcept;
  std::span<const float> decoded(const MirrorLink& link, std::span<const std::byte> sent,
                                 std::span<const float> present) noexcept;
  Refusal place_as_stated(const MirrorOrder& order) noexcept;
  void place(size_t mirror, std::span<const float> position) noexcept;
  void place_offload(size_t offload, std::span<const float> sum) noexcept;
  bool awaits_peer(int64_t now_ns) const noexcept;

  // loop_states.cpp: states and requests
  void serve_inbox(int64_t now_ns) noexcept;
  void serve_handover(bool after_frame, int64_t now_ns) noexcept;
  Refusal obey(const MirrorOrder& order, int64_t now_ns) noexcept;
  Refusal obstacle_to_closing() const noexcept;
  Refusal close(MirrorSet mirrors, Cause cause, int64_t now_ns) noexcept;
  void stop(MirrorSet opened, MirrorSet paused, int64_t now_ns) noexcept;
  MirrorSet closed() const noexcept {
    return supervisor_.state() == LoopState::closed ? engaged_ & ~paused_ : MirrorSet();
  }
  Refusal take(const Handover& handover) noexcept;
  void switch_to(const Handover& handover, MirrorSet closed) noexcept;
  void act(StepKind kind, MirrorSet mirrors) noexcept;
  void enter(Condition condition, int64_t now_ns) noexcept;
  void record_ending() noexcept;
  void tell_state() noexcept;
  void supervise(const std::optional<Condition>& verdict, int64_t now_ns) noexcept;

  void lose_engine(int64_t now_ns) noexcept;
  void prepare_carry() noexcept;
  Step step_of(StepKind kind, MirrorSet mirrors) const noexcept;
  LoopStatus loop_status() const noexcept;
  void publish_status() noexcept { report_.loop_status.store(loop_status(), std::memory_order_release); }

  const Parameters* parameters_;
  Engine* engine_;  // null while it is replaced, and once it has failed
  const LoopOptions options_;
  Inbox& inbox_;
  LoopReport& report_;
  FrameObserver* const observer_;

  std::vector<float> decoded_;  // room for any mirror's or offload's position
  Gatherer gatherer_;
  Output output_;
  Corrector corrector_;
  FrameChecks checks_;
  Supervisor supervisor_;
  TapeWriter tape_writer_;
  std::vector<pollfd> wake_fds_;

  MirrorSet engaged_, paused_;  // see LoopStatus
  bool close_when_able_;
  bool undisturbed_ = true;  // the last run ended cleanly, and this one has sent nothing
  bool running_ = false;
  bool parking_ = false;
  bool engine_lost_ = false;
  int64_t ramp_clock_ns_ = 0;
  int64_t last_tick_ns_ = 0;
  int64_t last_progress_ns_ = 0;  // when the exit began, or a mirror last took a step of a ramp
  int64_t next_late_event_ns_ = 0;
  std::optional<int64_t> last_frame_sent_ns_, handover_asked_ns_;
  MirrorSet stalled_;  // their present command was dropped, and is repeated until taken
  std::optional<int64_t> stalled_since_ns_;
};

}  // namespace aortc
