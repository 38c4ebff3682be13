#include "daemon/loop/loop.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <utility>

namespace aortc {

Loop::Loop(const Parameters& parameters, Engine& engine, LoopPorts ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report)
    : Loop(parameters, engine, ports, options, inbox, report,
           ports.journal != nullptr ? ports.journal->read() : std::nullopt) {}

Loop::Loop(const Parameters& parameters, Engine& engine, LoopPorts& ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report, const std::optional<Journal::Remains>& remains)
    : parameters_(&parameters),
      engine_(&engine),
      options_(options),
      inbox_(inbox),
      report_(report),
      journal_(ports.journal),
      observer_(ports.observer),
      source_(std::move(ports.source)),
      intake_(*source_, 0, report),
      controller_(parameters.actuators()),
      guard_(parameters, remains ? remains->command : parameters.actuator.park),
      output_(std::move(ports.sinks), parameters.mirrors, report),
      close_when_able_(options.start_closed),
      undisturbed_(!remains || remains->ending == Journal::Ending::clean) {
  wake_fds_ = {{inbox.wake.get(), POLLIN, 0}, {source_->wake_fd(), POLLIN, 0}};
  for (const auto& sink : output_.sinks()) wake_fds_.push_back({sink->wake_fd(), POLLIN, 0});
  prepare_carry();
  if (undisturbed_) {
    enter({}, steady_ns());
  } else {
    const bool faulted = remains->ending == Journal::Ending::fault;
    enter({LoopState::fault, faulted ? Cause::earlier_fault : Cause::unclean_exit}, steady_ns());
  }
}

void Loop::run() noexcept {
  if (journal_ != nullptr) journal_->record(guard_.present());
  while (!has_left() && !source_->exhausted()) {
    if (!step() && !options_.spin && source_->wake_fd() >= 0) sleep();
  }
  const bool parked = undisturbed_ || (!guard_.ramping() && !stalled_since_ns_);
  if (journal_ != nullptr && parking_ && parked && supervisor_.state() != LoopState::fault) {
    journal_->record_ending(Journal::Ending::clean);
  }
}

bool Loop::has_left() const noexcept {
  if (!parking_ && !engine_lost_) return false;
  if (stalled_since_ns_) return steady_ns() - *stalled_since_ns_ > kSecondNs / 2;
  return !ramp_runs();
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

  if (engine_ != nullptr && !intake_.gathering()) source_->prepare(engine_->buffers().frames[0]);
  const auto arrival = intake_.poll(parameters_->sensors[0].frame, engine_);
  if (arrival) process(*arrival);
  if (!arrival || engine_ == nullptr) keep_time(now_ns);
  supervise(supervisor_.on_clock(parameters_->safety, now_ns), now_ns);
  serve_handover(arrival.has_value(), now_ns);
  publish_posture();
  return peers_changed || !intake_.idle() || sequence != report_.sequence.get();
}

void Loop::process(const Arrival& arrival) noexcept {
  const int64_t deadline_ns = arrival.seen_ns + options_.engine_timeout_ns;
  if (engine_ != nullptr && !engine_->finish(deadline_ns)) lose_engine(arrival.seen_ns);
  if (engine_ == nullptr) return report_.skipped.add();
  const EngineBuffers& buffers = engine_->buffers();

  FrameHealth health{.lit = enough_light()};
  supervise(supervisor_.before_command(health), arrival.seen_ns);
  const bool closed = supervisor_.state() == LoopState::closed;
  health.finite = !closed || all_finite(buffers.correction);
  const bool moving = mirror_listens();
  const bool integrating = closed && health.finite && moving;
  const auto correction = integrating ? buffers.correction : controller_.held();
  if (moving) guard_.command(correction, ramp_elapsed_ns(arrival.seen_ns));
  MessageHeader header{.state = supervisor_.state(), .frame = arrival.frame, .time_ns = arrival.time_ns};
  report_.processed.add();
  const bool taken = output_.send(header, guard_.present());
  report_timing(arrival, steady_ns());

  // The command has left; the rest is off the clock.
  note_delivery(taken);
  if (moving) {
    const auto achieved = guard_.conclude(correction, integrating);
    if (integrating) controller_.follow(achieved);
  }
  if (!health.finite) report_.non_finite.add();
  health.saturated = closed && saturated();
  supervise(supervisor_.after_command(health, parameters_->safety, arrival.seen_ns), arrival.seen_ns);
  if (!engine_->collect(deadline_ns)) return lose_engine(arrival.seen_ns);
  if (observer_ != nullptr) observer_->observe(header, buffers.slopes);
  engine_->rearm();
  prepare_carry();
}

bool Loop::enough_light() const noexcept {
  const auto lit_boxes = engine_->buffers().lit_boxes;
  for (size_t at = 0; at < lit_boxes.size(); ++at) {
    const auto boxes = static_cast<double>(std::max<size_t>(parameters_->sensors[at].boxes.size(), 1));
    if (lit_boxes[at] / boxes <= parameters_->safety.min_lit) return false;
  }
  return true;
}

bool Loop::saturated() const noexcept {
  return std::ranges::any_of(parameters_->mirrors, [&](const MirrorParameters& mirror) {
    return guard_.saturated_fraction(mirror) > parameters_->safety.max_saturated;
  });
}

void Loop::report_timing(const Arrival& arrival, int64_t sent_ns) noexcept {
  Timing timing{.latency_ns = sent_ns - arrival.seen_ns};
  if (arrival.time_ns > 0) timing.age_ns = utc_ns() - arrival.time_ns;
  if (last_frame_sent_ns_)
    timing.jitter_ns = std::abs(sent_ns - *last_frame_sent_ns_ - parameters_->period_ns);
  last_frame_sent_ns_ = sent_ns;
  if (timing.latency_ns > parameters_->deadline_ns) report_.late.add();
  report_.tell(timing);
}

// Moves a ramp on, or repeats a dropped command, when there are no frames to carry it.
void Loop::keep_time(int64_t now_ns) noexcept {
  intake_.abandon_before(now_ns - parameters_->safety.frame_timeout_ns);
  const int64_t tick_ns = std::clamp(parameters_->period_ns, kMillisecondNs, 10 * kMillisecondNs);
  if (!camera_silent(now_ns) || now_ns - last_tick_ns_ < tick_ns) return;
  last_tick_ns_ = now_ns;
  if (stalled_since_ns_) return send_on_own_clock();
  if (!ramp_runs() || now_ns == ramp_clock_ns_) return;
  guard_.command(controller_.held(), ramp_elapsed_ns(now_ns));
  send_on_own_clock();
  guard_.conclude(controller_.held(), false);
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

void Loop::send_on_own_clock() noexcept {
  MessageHeader header{.state = supervisor_.state(), .flags = kFlagOwnClock};
  note_delivery(output_.send(header, guard_.present()));
}

void Loop::note_delivery(bool taken) noexcept {
  if (taken) {
    undisturbed_ = false;
    stalled_since_ns_.reset();
    if (journal_ != nullptr) journal_->record(guard_.present());
  } else if (output_.all_attached() && !stalled_since_ns_) {
    stalled_since_ns_ = steady_ns();
  }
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
