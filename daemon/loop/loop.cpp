#include "daemon/loop/loop.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "ranks/world/pause.hpp"

namespace aortc {
namespace {

std::vector<int> link_descriptors(const Gatherer& gatherer, const Output& output) {
  std::vector<int> descriptors = output.wake_fds();
  for (const auto& source : gatherer.sources()) descriptors.push_back(source->wake_fd());
  return descriptors;
}

}  // namespace

Loop::Loop(const Parameters& parameters, FrameEngine& engine, LoopPorts ports, const LoopOptions& options,
           Inbox& inbox, LoopReport& report)
    : options_(options),
      inbox_(inbox),
      report_(report),
      observer_(ports.observer),
      gatherer_(std::move(ports.sources), report, /*sets_wait=*/options.ranks > 1),
      part_gatherer_(options.ranks, gatherer_, report, options.engine_timeout_ns),
      output_(ports, parameters, report),
      cycle_(parameters, &engine, starting_positions(output_, parameters)),
      checks_(parameters.actuators(), report),
      states_(*this, parameters.all_mirrors(), options.start_closed, options.supervised),
      tape_writer_(ports.tape, /*keeps_pixels=*/options.ranks == 1, report),
      positions_(output_, cycle_, states_, tape_writer_),
      idle_wait_(inbox.wake.get(), link_descriptors(gatherer_, output_)) {
  report_.fault_shapes.allocate(parameters.actuators());
  positions_.start_from_last_run(steady_ns());
}

void Loop::run() noexcept {
  positions_.begin_run();
  if (!cycle_.rehearse(steady_ns() + options_.engine_timeout_ns)) lose_engine(steady_ns());
  const bool may_sleep = !options_.spin && std::ranges::all_of(gatherer_.sources(), [](const auto& source) {
    return source->wake_fd() >= 0 || source->is_on_another_rank();
  });
  prctl(PR_SET_TIMERSLACK, 1);  // By default a timer may be 50 us late.
  checks_.note_sources_read(steady_ns());
  while (!has_left() && !has_run_out()) {
    if (!take_turn() && may_sleep) sleep();
  }
  if (gatherer_.exhausted()) gatherer_.settle(/*processed=*/false);
  positions_.end_run();
}

// The last frame of a finite source may still wait for other ranks.
bool Loop::has_run_out() const noexcept {
  const auto waiting_since_ns = part_gatherer_.waiting_since_ns();
  return gatherer_.exhausted() && (!waiting_since_ns || steady_ns() - *waiting_since_ns > kSecondNs);
}

std::optional<Arrival> Loop::gather(int64_t now_ns) noexcept {
  RankParts* parts = cycle_.parts();
  if (parts == nullptr) return gatherer_.poll(parameters(), cycle_.input());
  if (part_gatherer_.is_asked_to_stop()) states_.begin_exit(now_ns);
  if (states_.stopping()) part_gatherer_.note_stopping(*parts);
  if (part_gatherer_.has_lost_engine()) {
    lose_engine(now_ns);
    return std::nullopt;
  }
  const auto set = part_gatherer_.poll(parameters(), cycle_.input(), *parts);
  // A frame ages while it waits for a part, as it would in its source.
  if (set) checks_.note_waited_since(part_gatherer_.own_seen_ns());
  return set;
}

// The exit waits a little for a mirror that is behind, since a command that has left may not have arrived.
bool Loop::has_left() const noexcept {
  if (!states_.stopping() || ramp_runs()) return false;
  const auto behind = [](const auto& link) { return link && link->attached() && !link->all_confirmed(); };
  const bool waits = states_.stalled().any() || std::ranges::any_of(output_.mirrors(), behind) ||
                     std::ranges::any_of(output_.offloads(), behind);
  return !waits || states_.exit_is_overdue(steady_ns());
}

// Returns whether anything happened. libzmq signals only what arrives after a call that found nothing, so
// the loop may sleep only after a turn in which it neither received nor sent.
bool Loop::take_turn() noexcept {
  const uint64_t sequence = report_.sequence.get();
  const int64_t now_ns = steady_ns();
  report_.heartbeat.add();
  if (!ramp_runs()) ramp_clock_.stand_still(now_ns);
  const bool drivers_changed = positions_.follow_drivers(now_ns);
  if (states_.wants_to_close()) states_.close_as_configured(obstacle_to_closing(), now_ns);
  greet();
  serve_inbox(now_ns);

  // The work on earlier slices is no part of the latency.
  if (!part_gatherer_.waiting_since_ns()) cycle_.take_stage_times();
  const auto arrival = gather(now_ns);
  if (arrival) process(*arrival);
  if (RankParts* parts = cycle_.parts(); arrival && parts != nullptr) part_gatherer_.note_processed(*parts);
  if (arrival && options_.wakes_ahead) idle_wait_.note_frame(arrival->seen_ns);
  arrival ? checks_.note_sources_read(arrival->seen_ns) : checks_.note_sources_empty(now_ns);
  if (!arrival || !cycle_.has_engine()) keep_time(now_ns);
  if (gatherer_.started()) states_.expect_frames(now_ns);
  states_.on_clock(parameters().safety, now_ns);
  serve_handover(arrival.has_value(), now_ns);
  publish_status();
  tape_writer_.snapshot_if_due(cycle_);
  return drivers_changed || (!gatherer_.idle() && !part_gatherer_.waiting_since_ns()) ||
         sequence != report_.sequence.get();
}

// Moves a ramp on, or repeats a dropped command, when there are no frames to carry it.
void Loop::keep_time(int64_t now_ns) noexcept {
  gatherer_.abandon_before(now_ns - parameters().safety.frame_timeout_ns);
  if (!ramp_clock_.take_tick(parameters(), now_ns)) return;
  if (ramp_runs() && ramp_clock_.has_run(now_ns)) {
    send_on_own_clock(cycle_.corrector().ramping() & listening(),
                      ramp_clock_.take_elapsed_ns(parameters(), now_ns));
  } else if (states_.stalled().any() || (output_.unanswered() & listening()).any()) {
    send_on_own_clock();
  }
}

// Before its mirror moves, a new peer is sent the present command.
void Loop::greet() noexcept {
  if ((listening() & ~output_.mirrors_where(&MirrorLink::greeted)).none()) return;
  publish_status();
  send_on_own_clock();
}

void Loop::send_on_own_clock(MirrorSet moving, int64_t ramp_ns) noexcept {
  Step step = states_.step_of(StepKind::command, moving);
  step.ramp_ns = ramp_ns;
  cycle_.run_command(step, [&] {
    MessageHeader header{.flags = kFlagOwnClock};
    const MirrorSet taken = output_.send(header, cycle_.corrector(), status());
    note_delivery(taken, steady_ns());
  });
  tape_writer_.event(step, cycle_);
}

void Loop::note_delivery(MirrorSet taken, int64_t now_ns) noexcept {
  states_.note_delivery(output_.mirrors_where(&MirrorLink::takes_commands), taken,
                        cycle_.corrector().ramping(), now_ns);
  output_.note_sent(taken, now_ns);
}

void Loop::sleep() noexcept {
  const int64_t began_ns = steady_ns();
  const bool hurry = ramp_runs() || states_.stalled().any() || handover_asked_ns_ || states_.stopping() ||
                     (output_.unanswered() & listening()).any();
  // Nothing can wake the loop for another rank.
  if (const auto since_ns = part_gatherer_.waiting_since_ns())
    return ranks::pause_after(began_ns - *since_ns);
  if (part_gatherer_.is_sending())
    return ranks::pause_after(began_ns - ramp_clock_.last_frame_sent_ns().value_or(0));
  const int64_t longest_ns = idle_wait_.sleep(began_ns, (hurry ? 1 : 10) * kMillisecondNs);
  if (longest_ns == 0) return;
  const int64_t slept_ns = std::min(steady_ns() - began_ns, longest_ns);
  checks_.note_slept_on_sources(slept_ns);
  gatherer_.note_slept(slept_ns);
}

}  // namespace aortc
