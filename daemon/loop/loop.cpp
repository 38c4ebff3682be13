#include "daemon/loop/loop.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

#include "daemon/loop/array_offer.hpp"

namespace aortc {
namespace {

std::optional<Journal::Remains> remains_in(Journal* journal) {
  return journal != nullptr ? journal->read() : std::nullopt;
}

}  // namespace

Loop::Loop(const Parameters& parameters, Engine& engine, LoopPorts ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report)
    : Loop(parameters, &engine, std::move(ports), options, inbox, report, remains_in(ports.journal)) {}

Loop::Loop(const Parameters& parameters, Engine* engine, LoopPorts&& ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report, const std::optional<Journal::Remains>& remains)
    : parameters_(&parameters),
      engine_(engine),
      options_(options),
      inbox_(inbox),
      report_(report),
      journal_(ports.journal),
      observer_(ports.observer),
      delivered_(remains ? remains->command : parameters.joined(&MirrorParameters::park)),
      gatherer_(std::move(ports.sources), report),
      corrector_(parameters, delivered_),
      output_(std::move(ports.sinks), std::move(ports.offload_sinks), parameters, report),
      scribe_(ports.tape, report),
      close_when_able_(options.start_closed),
      undisturbed_(!remains || remains->ending == Journal::Ending::clean) {
  wake_fds_ = {{inbox.wake.get(), POLLIN, 0}};
  for (const auto& source : gatherer_.sources()) wake_fds_.push_back({source->wake_fd(), POLLIN, 0});
  for (const int descriptor : output_.wake_fds()) wake_fds_.push_back({descriptor, POLLIN, 0});
  prepare_carry();
  scribe_.keep_up(*parameters_, corrector_);
  if (undisturbed_) {
    enter({}, steady_ns());
  } else {
    const bool faulted = remains->ending == Journal::Ending::fault;
    enter({LoopState::fault, faulted ? Cause::earlier_fault : Cause::unclean_exit}, steady_ns());
  }
}

void Loop::run() noexcept {
  if (journal_ != nullptr) journal_->record(delivered_);
  rehearse();
  const bool may_sleep = !options_.spin && std::ranges::all_of(gatherer_.sources(), [](const auto& source) {
    return source->wake_fd() >= 0;
  });
  while (!has_left() && !gatherer_.exhausted()) {
    if (!step() && may_sleep) sleep();
  }
  const bool parked =
      undisturbed_ || std::ranges::all_of(parameters_->mirrors, [&](const MirrorParameters& mirror) {
        return std::ranges::equal(mirror.part_of(delivered_), mirror.park);
      });
  if (journal_ != nullptr && parking_ && parked && supervisor_.state() != LoopState::fault) {
    journal_->record_ending(Journal::Ending::clean);
  }
}

void Loop::rehearse() noexcept {
  if (!engine_->rehearse(steady_ns() + options_.engine_timeout_ns)) return lose_engine(steady_ns());
  prepare_carry();
  corrector_.warm_cache();
}

bool Loop::has_left() const noexcept {
  if ((!parking_ && !engine_lost_) || ramp_runs()) return false;
  return !stalled_since_ns_ || steady_ns() - *stalled_since_ns_ > kSecondNs / 2;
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
  if (!arrival || engine_ == nullptr) keep_time(now_ns);
  if (gatherer_.started()) supervisor_.expect_frames(now_ns);
  supervise(supervisor_.on_clock(parameters_->safety, now_ns), now_ns);
  serve_handover(arrival.has_value(), now_ns);
  publish_posture();
  scribe_.keep_up(*parameters_, corrector_);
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
  supervise(supervisor_.before_command(health), arrival.seen_ns);
  Step step = step_of(StepKind::frame, listening());
  step.frame = arrival.frame;
  step.ramp_ns = ramp_elapsed_ns(arrival.seen_ns);
  health.finite = steer(step);
  marks.steered_ns = steady_ns();
  MessageHeader header{.frame = arrival.frame, .time_ns = arrival.time_ns};
  const MirrorSet taken = output_.send(header, *parameters_, corrector_, posture());
  marks.sent_ns = steady_ns();
  report_timing(arrival, marks.sent_ns, step);

  // The command has left; the rest is off the clock.
  note_delivery(taken);
  corrector_.conclude();
  const auto learnt = learn(deadline_ns);
  if (!learnt.has_value()) {
    scribe_.frame_lost();
    return lose_engine(arrival.seen_ns);
  }
  report_stages(arrival, divide_latency(marks, early, engine_->take_stage_times()));
  health.finite = *learnt && health.finite;
  corrector_.offload([&](size_t offload, std::span<const float> values) {
    const bool moved = output_.send_offload(offload, header, values);
    if (moved) step.offloaded |= static_cast<uint16_t>(1U << offload);
    return moved;
  });
  if (!health.finite) report_.non_finite.add();
  if (corrector_.restrained()) report_.neighbour_limited.add();
  if (supervisor_.has_been_restrained(corrector_.restrained(), arrival.seen_ns))
    report_.tell({.kind = EventKind::neighbour_limit});
  scribe_.frame(step, arrival, *parameters_, buffers, corrector_, gatherer_);
  offer_arrays(header, *parameters_, buffers, corrector_, !arrival.lent.empty(), report_);
  if (observer_ != nullptr) observer_->observe(header, buffers.slopes);
  health.saturated = corrector_.saturated(closed());
  engine_->rearm();
  prepare_carry();
  supervise(supervisor_.after_command(health, parameters_->safety, arrival.seen_ns), arrival.seen_ns);
}

bool Loop::run_engine(int64_t deadline_ns) noexcept {
  if (engine_->works_apart()) {
    engine_->start();
    corrector_.warm_cache();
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
std::optional<bool> Loop::learn(int64_t deadline_ns) noexcept {
  if (!engine_->collect(deadline_ns)) return std::nullopt;
  SideProducts sides(*engine_, deadline_ns);
  const bool finite = corrector_.learn(engine_->buffers(), sides);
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
  } else if (stalled_.any()) {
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
  note_delivery(output_.send(header, *parameters_, corrector_, posture()));
  corrector_.conclude();
  scribe_.event(step, *parameters_, corrector_);
}

void Loop::note_delivery(MirrorSet taken) noexcept {
  stalled_ = output_.attached() & ~taken;
  if (stalled_.none()) stalled_since_ns_.reset();
  if (stalled_.any() && !stalled_since_ns_) stalled_since_ns_ = steady_ns();
  if (taken.none()) return;
  undisturbed_ = false;
  if (journal_ == nullptr) return;
  for (size_t at = 0; at < parameters_->mirrors.size(); ++at) {
    if (taken[at]) copy_values(corrector_.command(at), parameters_->mirrors[at].part_of(delivered_).data());
  }
  journal_->record(delivered_);
}

void Loop::sleep() noexcept {
  const bool hurry = ramp_runs() || stalled_since_ns_ || handover_asked_ns_ || parking_ || engine_lost_;
  const timespec longest{.tv_sec = 0, .tv_nsec = (hurry ? 1 : 10) * kMillisecondNs};
  if (ppoll(wake_fds_.data(), wake_fds_.size(), &longest, nullptr) > 0 && wake_fds_[0].revents != 0) {
    eventfd_t wakes = 0;
    eventfd_read(inbox_.wake.get(), &wakes);
  }
}

}  // namespace aortc
