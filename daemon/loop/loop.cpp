#include "daemon/loop/loop.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "daemon/loop/array_offer.hpp"

namespace aortc {
namespace {

size_t longest_position(const Parameters& parameters) {
  size_t longest = parameters.actuators();
  for (const OffloadParameters& offload : parameters.offloads) longest = std::max(longest, offload.outputs());
  return longest;
}

}  // namespace

Loop::Loop(const Parameters& parameters, Engine& engine, LoopPorts ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report)
    : Loop(parameters, &engine, std::move(ports), options, inbox, report) {}

Loop::Loop(const Parameters& parameters, Engine* engine, LoopPorts&& ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report)
    : parameters_(&parameters),
      engine_(engine),
      options_(options),
      inbox_(inbox),
      report_(report),
      observer_(ports.observer),
      decoded_(longest_position(parameters)),
      gatherer_(std::move(ports.sources), report),
      output_(ports, parameters, report),
      corrector_(parameters, starting_positions()),
      checks_(parameters.actuators(), report),
      tape_writer_(ports.tape, report),
      close_when_able_(options.start_closed) {
  wake_fds_ = {{inbox.wake.get(), POLLIN, 0}};
  for (const auto& source : gatherer_.sources()) wake_fds_.push_back({source->wake_fd(), POLLIN, 0});
  for (const int descriptor : output_.wake_fds()) wake_fds_.push_back({descriptor, POLLIN, 0});
  prepare_carry();
  start_from_last_run();
}

void Loop::run() noexcept {
  running_ = true;
  record_ending();
  rehearse();
  const bool may_sleep = !options_.spin && std::ranges::all_of(gatherer_.sources(), [](const auto& source) {
    return source->wake_fd() >= 0;
  });
  checks_.note_sources_read(steady_ns());
  while (!has_left() && !gatherer_.exhausted()) {
    if (!step() && may_sleep) sleep();
  }
  bool parked = stalled_.none();
  for (size_t at = 0; at < parameters_->mirrors.size(); ++at)
    parked = parked && std::ranges::equal(corrector_.command(at), parameters_->mirrors[at].park);
  if (parking_ && (parked || undisturbed_) && supervisor_.state() != LoopState::fault) {
    for (const auto& link : output_.mirrors()) link->record(Ending::clean);
  }
  output_.call_roll();
}

void Loop::rehearse() noexcept {
  if (!engine_->rehearse(steady_ns() + options_.engine_timeout_ns)) return lose_engine(steady_ns());
  prepare_carry();
  corrector_.warm_cache();
}

// It waits a little for a mirror that is behind, since leaving is not arriving.
bool Loop::has_left() const noexcept {
  if ((!parking_ && !engine_lost_) || ramp_runs()) return false;
  const auto behind = [](const auto& link) { return link && link->attached() && !link->all_confirmed(); };
  const bool waits = stalled_.any() || std::ranges::any_of(output_.mirrors(), behind) ||
                     std::ranges::any_of(output_.offloads(), behind);
  return !waits || steady_ns() - last_progress_ns_ > kSecondNs / 2;
}

// Returns whether anything happened. libzmq signals only what arrives after a call that found nothing, so
// the loop may sleep only after a step in which it neither received nor sent.
bool Loop::step() noexcept {
  const uint64_t sequence = report_.sequence.get();
  const int64_t now_ns = steady_ns();
  report_.heartbeat.add();
  if (!ramp_runs()) ramp_clock_ns_ = now_ns;
  const bool peers_changed = follow_peers(now_ns);
  serve_inbox(now_ns);

  if (engine_ != nullptr) engine_->take_stage_times();  // earlier slices are off the clock
  const auto arrival = gatherer_.poll(*parameters_, engine_);
  if (arrival) process(*arrival);
  arrival ? checks_.note_sources_read(arrival->seen_ns) : checks_.note_sources_empty(now_ns);
  if (!arrival || engine_ == nullptr) keep_time(now_ns);
  if (gatherer_.started()) supervisor_.expect_frames(now_ns);
  supervise(supervisor_.on_clock(parameters_->safety, now_ns), now_ns);
  serve_handover(arrival.has_value(), now_ns);
  publish_status();
  tape_writer_.keep_up(*parameters_, corrector_);
  return peers_changed || !gatherer_.idle() || sequence != report_.sequence.get();
}

void Loop::process(const Arrival& arrival) noexcept {
  const int64_t deadline_ns = arrival.seen_ns + options_.engine_timeout_ns;
  FrameMarks marks{.seen_ns = arrival.seen_ns, .started_ns = steady_ns()};
  const StageTimes early = engine_ != nullptr ? engine_->take_stage_times() : StageTimes();
  if (engine_ != nullptr && !run_engine(deadline_ns)) lose_engine(arrival.seen_ns);
  marks.finished_ns = steady_ns();
  if (engine_ != nullptr && !gatherer_.confirm(*parameters_)) {
    if (!engine_->collect(deadline_ns)) return lose_engine(arrival.seen_ns);
    engine_->rearm();
    return prepare_carry();
  }
  gatherer_.settle(engine_ != nullptr);
  if (engine_ == nullptr) return;
  const EngineBuffers& buffers = engine_->buffers();

  FrameHealth health{.fresh = gatherer_.fresh(), .lit = gatherer_.lit(*parameters_, buffers)};
  health.stale = options_.supervised && checks_.is_stale(arrival, *parameters_, marks.finished_ns) &&
                 supervisor_.state() != LoopState::open && supervisor_.state() != LoopState::fault;
  supervise(supervisor_.before_command(health), arrival.seen_ns);
  Step step = step_of(StepKind::frame, listening());
  if (health.stale) step.closed = 0;
  step.frame = arrival.frame;
  step.ramp_ns = ramp_elapsed_ns(arrival.seen_ns);
  health.finite = steer(step);
  marks.steered_ns = steady_ns();
  MessageHeader header{.frame = arrival.frame, .time_ns = arrival.time_ns};
  const MirrorSet taken = output_.send(header, corrector_, loop_status());
  marks.sent_ns = steady_ns();
  report_timing(arrival, marks.sent_ns, step);

  // The command has left; the rest is off the clock.
  health.mirror_lagging = (output_.mirrors_where(&MirrorLink::lagging) | stalled_).any();
  note_delivery(taken, marks.sent_ns);
  corrector_.conclude();
  const auto law_finite = update_law(deadline_ns);
  if (!law_finite.has_value()) {
    tape_writer_.frame_lost();
    return lose_engine(arrival.seen_ns);
  }
  report_stages(arrival, divide_latency(marks, early, engine_->take_stage_times()));
  health.finite = *law_finite && health.finite;
  corrector_.offload([&](size_t offload, std::span<const float> values) {
    const bool moved = output_.send_offload(offload, header, values, marks.sent_ns);
    if (moved) step.offloaded |= static_cast<uint16_t>(1U << offload);
    return moved;
  });
  if (!health.finite) report_.non_finite.add();
  if (corrector_.restrained()) report_.neighbour_limited.add();
  if (supervisor_.has_been_restrained(corrector_.restrained(), arrival.seen_ns))
    report_.tell({.kind = EventKind::neighbour_limit});
  tape_writer_.frame(step, arrival, *parameters_, buffers, corrector_, gatherer_);
  offer_arrays(header, *parameters_, buffers, corrector_, !arrival.lent.empty(), report_);
  if (observer_ != nullptr) observer_->observe(header, buffers.slopes);
  judge(health, step, arrival.seen_ns);
}

// The last of a frame: the checks read the engine's results, and what they decide needs the engine ready.
void Loop::judge(FrameHealth health, const Step& step, int64_t now_ns) noexcept {
  const MirrorSet was_closed = closed();
  const bool integrated = step.closed != 0 && MirrorSet(step.mirrors) == parameters_->all_mirrors();
  const bool watched = options_.supervised && !health.stale && engaged_ != paused_;
  const bool first_repeat =
      watched && checks_.judge(health, *parameters_, engine_->buffers(), corrector_, integrated, now_ns);
  health.saturated = corrector_.saturated(was_closed);
  checks_.note_frame(health.stale, now_ns);
  engine_->rearm();
  prepare_carry();
  // The flux is known only after the command has left, so a dim frame's correction is taken back.
  const bool went_dim = health.dim && was_closed.any();
  if (first_repeat || went_dim) act(StepKind::mark, {});
  supervise(supervisor_.after_command(health, parameters_->safety, now_ns), now_ns);
  if (went_dim || (health.frozen && was_closed.any())) act(StepKind::rewind, was_closed);
}

bool Loop::run_engine(int64_t deadline_ns) noexcept {
  if (engine_->works_apart()) {
    engine_->start();
    corrector_.warm_cache();
    checks_.warm_cache();
    for (const auto& link : output_.mirrors()) link->warm_cache();
  }
  return engine_->finish(deadline_ns);
}

// Makes a frame's command. Returns whether the engine's correction was fit for it.
bool Loop::steer(const Step& step) noexcept {
  const auto correction = engine_->buffers().correction;
  const bool finite = step.closed == 0 || all_finite(correction);
  const bool integrates = finite && MirrorSet(step.mirrors) == parameters_->all_mirrors();
  if (step.state != LoopState::fault) corrector_.disturb(step.frame, step.mirrors);
  corrector_.move(step.mirrors, step.ramp_ns, integrates ? step.closed : 0, correction);
  return finite;
}

// Whether the law's state stayed finite, unless the engine did not answer.
std::optional<bool> Loop::update_law(int64_t deadline_ns) noexcept {
  if (!engine_->collect(deadline_ns)) return std::nullopt;
  SideProducts sides(*engine_, deadline_ns);
  const bool finite = corrector_.update_law(engine_->buffers(), sides);
  return sides.lost() ? std::nullopt : std::optional(finite);
}

void Loop::report_timing(const Arrival& arrival, int64_t sent_ns, Step& step) noexcept {
  step.utc_ns = utc_ns();
  step.time_ns = arrival.time_ns;
  step.latency_ns = sent_ns - arrival.seen_ns;
  Timing timing{.latency_ns = step.latency_ns};
  if (arrival.time_ns > 0) timing.age_ns = step.utc_ns - arrival.time_ns;
  if (last_frame_sent_ns_)
    timing.jitter_ns = std::abs(sent_ns - *last_frame_sent_ns_ - parameters_->period_ns);
  last_frame_sent_ns_ = sent_ns;
  if (timing.latency_ns > parameters_->deadline_ns) report_.late.add();
  report_.tell(timing);
}

void Loop::report_stages(const Arrival& arrival, const StageTimes& stages) noexcept {
  report_.tell(stages);
  const bool late = options_.supervised && stages.total_ns() > parameters_->deadline_ns;
  if (!late || arrival.seen_ns < next_late_event_ns_) return;
  next_late_event_ns_ = arrival.seen_ns + kSecondNs;
  report_.tell({.kind = EventKind::late, .found = {.frame = arrival.frame}, .stages = stages});
}

// Moves a ramp on, or repeats a dropped command, when there are no frames to carry it.
void Loop::keep_time(int64_t now_ns) noexcept {
  gatherer_.abandon_before(now_ns - parameters_->safety.frame_timeout_ns);
  const int64_t tick_ns = std::clamp(parameters_->period_ns, kMillisecondNs, 10 * kMillisecondNs);
  if (!camera_silent(now_ns) || now_ns - last_tick_ns_ < tick_ns) return;
  last_tick_ns_ = now_ns;
  if (ramp_runs() && now_ns != ramp_clock_ns_) {
    send_on_own_clock(corrector_.ramping() & listening(), ramp_elapsed_ns(now_ns));
  } else if (stalled_.any() || (output_.unanswered() & listening()).any()) {
    send_on_own_clock();
  }
}

int64_t Loop::ramp_elapsed_ns(int64_t now_ns) noexcept {
  if (!ramp_runs()) return 0;
  // After a stall of this process the ramp is late, rather than the mirror jumping to catch up.
  const int64_t longest_ns = std::max(2 * silence_ns(), parameters_->safety.ramp_ns / 20);
  return std::min(now_ns - std::exchange(ramp_clock_ns_, now_ns), longest_ns);
}

// How long after a frame the camera counts as silent.
int64_t Loop::silence_ns() const noexcept {
  return std::clamp(3 * parameters_->period_ns, 3 * kMillisecondNs, 100 * kMillisecondNs);
}

bool Loop::camera_silent(int64_t now_ns) const noexcept {
  return !last_frame_sent_ns_ || now_ns - *last_frame_sent_ns_ >= silence_ns();
}

void Loop::send_on_own_clock(MirrorSet moving, int64_t ramp_ns) noexcept {
  Step step = step_of(StepKind::command, moving);
  step.ramp_ns = ramp_ns;
  corrector_.move(moving, ramp_ns);
  MessageHeader header{.flags = kFlagOwnClock};
  const MirrorSet taken = output_.send(header, corrector_, loop_status());
  note_delivery(taken, steady_ns());
  corrector_.conclude();
  tape_writer_.event(step, *parameters_, corrector_);
}

void Loop::note_delivery(MirrorSet taken, int64_t now_ns) noexcept {
  stalled_ = (stalled_ | output_.mirrors_where(&MirrorLink::takes_commands)) & ~taken;
  if (stalled_.none()) stalled_since_ns_.reset();
  if (stalled_.any() && !stalled_since_ns_) stalled_since_ns_ = now_ns;
  output_.note_sent(taken, now_ns);
  if (taken.any()) undisturbed_ = false;
  if ((taken & corrector_.ramping()).any()) last_progress_ns_ = now_ns;
}

void Loop::sleep() noexcept {
  const int64_t began_ns = steady_ns();
  const bool hurry = ramp_runs() || stalled_since_ns_ || handover_asked_ns_ || parking_ || engine_lost_ ||
                     (output_.unanswered() & listening()).any();
  const timespec longest{.tv_sec = 0, .tv_nsec = (hurry ? 1 : 10) * kMillisecondNs};
  if (ppoll(wake_fds_.data(), wake_fds_.size(), &longest, nullptr) > 0 && wake_fds_[0].revents != 0) {
    eventfd_t wakes = 0;
    eventfd_read(inbox_.wake.get(), &wakes);
  }
  checks_.note_sources_read(std::min(steady_ns(), began_ns + longest.tv_nsec));
}

}  // namespace aortc
