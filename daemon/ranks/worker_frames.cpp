#include "daemon/ranks/worker_frames.hpp"

#include <sys/prctl.h>

#include "ranks/world/pause.hpp"

namespace aortc {
namespace {

std::vector<int> wake_descriptors(const Gatherer& gatherer) {
  std::vector<int> descriptors;
  for (const auto& source : gatherer.sources()) descriptors.push_back(source->wake_fd());
  return descriptors;
}

}  // namespace

WorkerFrames::WorkerFrames(std::vector<std::unique_ptr<Source>> sources, const Options& options,
                           WorkerNews& news)
    : options_(options),
      news_(news),
      gatherer_(std::move(sources), *report_, /*sets_wait=*/true),
      idle_wait_(-1, wake_descriptors(gatherer_)) {}

void WorkerFrames::run(ranks::PartSender& sender, const std::atomic<bool>& stops) noexcept {
  prctl(PR_SET_TIMERSLACK, 1);
  const bool may_sleep = !options_.spin && std::ranges::all_of(sources(), [](const auto& source) {
    return source->wake_fd() >= 0;
  });
  has_lost_engine_ =
      sender.engine() != nullptr && !sender.engine()->rehearse(steady_ns() + options_.engine_timeout_ns);
  if (sender.engine() != nullptr && !has_lost_engine_) sender.engine()->feedback_ready();
  while (!stops.load(std::memory_order_relaxed)) {
    const bool has_worked = take_turn(sender);
    if (sender.is_heartbeat_due(steady_ns())) send_heartbeat(sender);
    if (!has_worked && may_sleep) sleep(sender);
  }
  gatherer_.forget();
  sent_.reset();
}

// Returns whether anything happened, as Loop::take_turn() does.
bool WorkerFrames::take_turn(ranks::PartSender& sender) noexcept {
  sender.serve();
  if (sender.take_used() && sent_) {
    gatherer_.settle(/*processed=*/true);
    sent_.reset();
  }
  const Parameters& parameters = sender.parameters();
  const auto set = gatherer_.poll(parameters, has_lost_engine_ ? nullptr : sender.engine());
  // Part of a newer set counts too, so that it is not settled with the one that was sent.
  if (sent_ && (!set || set->frame != sent_->frame || set->seen_ns != sent_->seen_ns)) sent_.reset();
  const bool had_unsent_set = std::exchange(has_unsent_set_, set && !sent_);
  if (!set) {
    gatherer_.abandon_before(steady_ns() - parameters.safety.frame_timeout_ns);
    return !gatherer_.idle();
  }
  if (has_unsent_set_ && !had_unsent_set) {
    last_work_ns_ = set->seen_ns;
    if (options_.wakes_ahead) idle_wait_.note_frame(set->seen_ns);
  }
  if (!sender.may_send() || !(has_unsent_set_ || sender.is_outdated())) return !gatherer_.idle();

  const ranks::PartStamp stamp{.frame = set->frame,
                               .signature = gatherer_.signature(),
                               .time_ns = set->time_ns,
                               .seen_ns = set->seen_ns,
                               .read_late = set->read_late,
                               .counts_alone = sources()[0]->counts_alone()};
  has_lost_engine_ = !sender.send_part(stamp, steady_ns() + options_.engine_timeout_ns);
  sent_ = set;
  has_unsent_set_ = false;
  last_work_ns_ = steady_ns();
  return true;
}

void WorkerFrames::send_heartbeat(ranks::PartSender& sender) noexcept {
  ranks::Heartbeat heartbeat{.asks_to_stop = news_.asks_to_stop.load(std::memory_order_relaxed)};
  if (news_.has_failed.load(std::memory_order_acquire)) {
    heartbeat.failure = news_.failure;
  } else if (has_lost_engine_) {
    std::string_view("its engine did not answer within gpu.timeout_s")
        .copy(heartbeat.failure.data(), heartbeat.failure.size() - 1);
  }
  for (size_t at = 0; at < sources().size(); ++at) {
    const SensorReport& report = report_->sensors[at];
    ranks::SensorCounts& counts = heartbeat.sensors[at];
    counts = {report.processed.get() + report.skipped.get(), report.lost.get(), report.restarts.get()};
    std::ranges::transform(report.rejected, counts.rejected.begin(), &Counter::get);
  }
  if (const auto event = report_->events.try_pop()) {
    heartbeat.has_event = true;
    heartbeat.event = *event;
  }
  if (const auto notice = news_.camera_notices.try_pop()) heartbeat.notice = *notice;
  sender.send_heartbeat(heartbeat);
}

// Nothing can wake this thread for rank 0, so it polls while rank 0 has yet to answer.
void WorkerFrames::sleep(const ranks::PartSender& sender) noexcept {
  const int64_t now_ns = steady_ns();
  const bool awaits_rank_zero = sent_ || has_unsent_set_ || sender.is_sending();
  const int64_t pause_ns =
      awaits_rank_zero ? ranks::pause_ns_after(now_ns - last_work_ns_) : 2 * kMillisecondNs;
  const int64_t longest_ns = pause_ns > 0 ? idle_wait_.sleep(now_ns, pause_ns) : 0;
  if (longest_ns == 0) sched_yield();
  gatherer_.note_slept(std::min(steady_ns() - now_ns, longest_ns));
}

}  // namespace aortc
