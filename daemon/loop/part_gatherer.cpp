#include "daemon/loop/part_gatherer.hpp"

namespace aortc {

PartGatherer::PartGatherer(size_t ranks, Gatherer& gatherer, LoopReport& report, int64_t timeout_ns)
    : gatherer_(gatherer), report_(report), watch_(ranks, report, timeout_ns), ranks_(ranks) {}

std::optional<Arrival> PartGatherer::poll(const Parameters& parameters, FrameInput engine,
                                          RankParts& parts) noexcept {
  hold_newest_set(parameters, engine, parts);
  bool is_complete = held_.has_value();
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (parts.plan().shares[rank].sensors.empty()) continue;
    ranks_[rank].is_missing = !has_matching_part(rank, parameters, parts);
    is_complete = is_complete && !ranks_[rank].is_missing;
  }
  if (!is_complete) {
    watch_.tend(parts, steady_ns());
    ask_for_pixels(parts);
    parts.send_turns();
    is_sending_ = false;
    for (size_t rank = 1; rank < ranks_.size(); ++rank)
      is_sending_ = is_sending_ || parts.receiver(rank).is_busy();
    return std::nullopt;
  }

  Arrival set = *std::exchange(held_, std::nullopt);
  note_latency(0, own_ready_ns_ - set.seen_ns, parameters);
  last_ready_ns_ = own_ready_ns_;
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (parts.plan().shares[rank].sensors.empty()) continue;
    const ranks::PartStamp& stamp = parts.receiver(rank).head().stamp;
    note_latency(rank, stamp.sent_ns - stamp.seen_ns, parameters);
    last_ready_ns_ = std::max(last_ready_ns_, stamp.sent_ns);
    // Where all read one camera, the frame came when rank 0 saw it.
    if (parts.plan().split == ranks::Split::sensors) set.seen_ns = std::max(set.seen_ns, stamp.seen_ns);
  }
  return set;
}

// The other ranks get a period beyond rank 0's own part. After that, a newer frame takes the place of theirs.
void PartGatherer::hold_newest_set(const Parameters& parameters, FrameInput engine,
                                   RankParts& parts) noexcept {
  const bool is_in_grace =
      held_ && parts.has_own_part() && steady_ns() - own_ready_ns_ < parameters.period_ns;
  if (is_in_grace) return;
  const auto set = gatherer_.poll(parameters, engine);
  if (held_ && (!set || set->frame != held_->frame || set->seen_ns != held_->seen_ns)) give_up_held_set();
  if (!set || (held_ && parts.has_own_part())) return;
  has_lost_engine_ = !parts.compute_own_part();
  if (has_lost_engine_) return;
  held_ = set;
  own_ready_ns_ = steady_ns();
}

void PartGatherer::give_up_held_set() noexcept {
  const Arrival set = *std::exchange(held_, std::nullopt);
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (!ranks_[rank].is_missing) continue;
    report_.ranks.late[rank].add();
    if (const int64_t now_ns = steady_ns(); now_ns >= next_event_ns_) {
      next_event_ns_ = now_ns + kSecondNs;
      report_.tell({.kind = EventKind::rank_late, .source = rank, .found = {.frame = set.frame}});
    }
  }
}

bool PartGatherer::has_matching_part(size_t rank, const Parameters& parameters, RankParts& parts) noexcept {
  ranks::PartReceiver& receiver = parts.receiver(rank);
  const ranks::PartHead* head = receiver.poll_part();
  if (head == nullptr) return false;
  const ranks::PartStamp& stamp = head->stamp;
  const Arrival part{stamp.frame, stamp.time_ns, stamp.seen_ns};
  Rank& own = ranks_[rank];
  if (std::exchange(own.noted_sent_ns, stamp.sent_ns) != stamp.sent_ns) own.pace.note(part);
  if (!held_) return false;

  const CounterPairing::Side first = gatherer_.pacer();
  const size_t sensor = parts.plan().shares[rank].sensors[0];
  bool matches = false;
  if (parts.plan().split == ranks::Split::rows) {
    const bool is_stamped = part.time_ns != 0 && first.arrival.time_ns != 0;
    matches = stamp.signature == gatherer_.signature() &&
              (!is_stamped || are_simultaneous(part, first.arrival, parameters.period_ns));
  } else if (parameters.syncs[sensor].kind == SyncParameters::Kind::frame && !stamp.counts_alone &&
             !gatherer_.sources()[0]->counts_alone()) {
    matches = own.pairing.pairs(sensor, {part, own.pace}, first, parameters.period_ns, report_);
  } else {
    matches = are_simultaneous(part, first.arrival, parameters.period_ns);
  }
  if (!matches) receiver.allow_next();
  return matches;
}

void PartGatherer::ask_for_pixels(RankParts& parts) noexcept {
  for (size_t rank = 1; parts.plan().split == ranks::Split::sensors && rank < ranks_.size(); ++rank) {
    uint32_t wanted = 0;
    for (size_t own = 0; const size_t sensor : parts.plan().shares[rank].sensors)
      wanted |= (report_.arrays.wants_pixels(sensor) ? 1U : 0U) << own++;
    parts.receiver(rank).want_pixels(wanted);
  }
}

void PartGatherer::note_latency(size_t rank, int64_t latency_ns, const Parameters& parameters) noexcept {
  if (latency_ns > parameters.deadline_ns) report_.ranks.late[rank].add();
  report_.tell(RankTiming{rank, latency_ns});
}

void PartGatherer::note_processed(RankParts& parts) noexcept {
  report_.tell(RankTiming{RankTiming::kExchange, parts.added_ns() - last_ready_ns_});
  // A loop that always finds its parts waiting never gets to these in poll().
  watch_.tend(parts, steady_ns());
  ask_for_pixels(parts);
  parts.send_turns();
}

void PartGatherer::forget() noexcept {
  held_.reset();
  is_sending_ = false;
  watch_.forget();
}

}  // namespace aortc
