#include "daemon/loop/part_gatherer.hpp"

namespace aortc {

PartGatherer::PartGatherer(size_t ranks, Gatherer& gatherer, LoopReport& report, int64_t timeout_ns)
    : gatherer_(gatherer), report_(report), watch_(ranks, report, timeout_ns), ranks_(ranks) {}

std::optional<Arrival> PartGatherer::poll(const Parameters& parameters, FrameInput engine,
                                          RankParts& parts) noexcept {
  hold_newest_set(parameters, engine, parts);
  if (!look_for_parts(parameters, parts)) {
    watch_.tend(parts, steady_ns());
    ask_for_pixels(parts);
    parts.send_turns();
    is_sending_ = false;
    for (size_t rank = 1; rank < ranks_.size(); ++rank)
      is_sending_ = is_sending_ || parts.receiver(rank).is_busy();
    return std::nullopt;
  }

  Arrival set = *std::exchange(held_, std::nullopt);
  note_part(0, set.seen_ns, own_ready_ns_, parameters);
  last_ready_ns_ = own_ready_ns_;
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (parts.plan().shares[rank].sensors.empty()) continue;
    const ranks::PartStamp& stamp = parts.receiver(rank).head().stamp;
    note_part(rank, stamp.seen_ns, stamp.sent_ns, parameters);
    last_ready_ns_ = std::max(last_ready_ns_, stamp.sent_ns);
    // Where all read one camera, the frame came when rank 0 saw it.
    if (parts.plan().split == ranks::Split::sensors) set.seen_ns = std::max(set.seen_ns, stamp.seen_ns);
  }
  return set;
}

void PartGatherer::hold_newest_set(const Parameters& parameters, FrameInput engine,
                                   RankParts& parts) noexcept {
  if (held_ && parts.has_own_part() && steady_ns() < grace_until_ns_) return;
  const auto set = gatherer_.poll(parameters, engine);
  if (held_ && (!set || set->frame != held_->frame || set->seen_ns != held_->seen_ns)) give_up_held_set();
  if (!set || (held_ && parts.has_own_part())) return;
  // A rank whose last part was not used cannot begin this frame until it is told so.
  if (!std::exchange(held_, set) && has_unused_part_) {
    look_for_parts(parameters, parts);
    parts.send_turns();
  }
  has_lost_engine_ = !parts.compute_own_part();
  own_seen_ns_ = set->seen_ns;
  own_ready_ns_ = steady_ns();
  // If the next frame is due already, it would take the place of this one in every loop that is too slow.
  const bool is_overloaded = own_ready_ns_ - own_seen_ns_ > parameters.period_ns;
  grace_until_ns_ = is_overloaded ? own_ready_ns_ + parameters.period_ns : 0;
  if (has_lost_engine_) held_.reset();
}

void PartGatherer::give_up_held_set() noexcept {
  const Arrival set = *std::exchange(held_, std::nullopt);
  has_unused_part_ = true;
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (!ranks_[rank].is_missing) continue;
    report_.ranks.late[rank].add();
    if (const int64_t now_ns = steady_ns(); now_ns >= ranks_[rank].next_event_ns) {
      ranks_[rank].next_event_ns = now_ns + kSecondNs;
      report_.tell({.kind = EventKind::rank_late, .source = rank, .found = {.frame = set.frame}});
    }
  }
}

bool PartGatherer::look_for_parts(const Parameters& parameters, RankParts& parts) noexcept {
  bool is_complete = held_.has_value();
  has_unused_part_ = false;
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    if (parts.plan().shares[rank].sensors.empty()) continue;
    if (is_complete) parts.add_parts(rank);
    ranks::PartReceiver& receiver = parts.receiver(rank);
    const ranks::PartHead* head = receiver.poll_part();
    const Match match = head != nullptr ? match_of(rank, head->stamp, parameters, parts.plan()) : Match::none;
    has_unused_part_ = has_unused_part_ || (head != nullptr && !held_);
    // A part of the next frame is kept for it, or a rank that is ahead would stay ahead.
    if (match == Match::next) grace_until_ns_ = 0;
    if (match == Match::other) receiver.allow_next();
    ranks_[rank].is_missing = match != Match::same;
    is_complete = is_complete && match == Match::same;
  }
  return is_complete;
}

PartGatherer::Match PartGatherer::match_of(size_t rank, const ranks::PartStamp& stamp,
                                           const Parameters& parameters,
                                           const ranks::RankPlan& plan) noexcept {
  const Arrival part{stamp.frame, stamp.time_ns, stamp.seen_ns};
  Rank& own = ranks_[rank];
  if (std::exchange(own.noted_sent_ns, stamp.sent_ns) != stamp.sent_ns) own.pace.note(part);
  if (!held_) return Match::none;

  const CounterPairing::Side first = gatherer_.pacer();
  const int64_t period_ns = parameters.period_ns;
  const bool is_stamped = part.time_ns != 0 && first.arrival.time_ns != 0;
  if (plan.split == ranks::Split::rows) {
    if (stamp.signature != gatherer_.signature())
      return part.frame == first.arrival.frame + 1 ? Match::next : Match::other;
    return !is_stamped || are_simultaneous(part, first.arrival, period_ns) ? Match::same : Match::other;
  }
  // Each rank reads its cameras between its own computations, so a late reading could pass for the next
  // frame.
  const bool has_times = is_stamped || (!stamp.read_late && !first.arrival.read_late);
  const size_t sensor = plan.shares[rank].sensors[0];
  if (parameters.syncs[sensor].kind == SyncParameters::Kind::frame && !stamp.counts_alone &&
      !gatherer_.sources()[0]->counts_alone()) {
    if (!has_times) own.pace.unpaired = 0;
    if (own.pairing.pairs(sensor, {part, own.pace}, first, period_ns, report_)) return Match::same;
    return part.frame == own.pairing.partner_of(first.arrival) + 1 ? Match::next : Match::other;
  }
  if (!has_times) return Match::other;
  if (are_simultaneous(part, first.arrival, period_ns)) return Match::same;
  Arrival next = first.arrival;
  if (is_stamped && next.time_ns > INT64_MAX - period_ns) return Match::other;
  (is_stamped ? next.time_ns : next.seen_ns) += period_ns;
  return are_simultaneous(part, next, period_ns) ? Match::next : Match::other;
}

void PartGatherer::ask_for_pixels(RankParts& parts) noexcept {
  for (size_t rank = 1; parts.plan().split == ranks::Split::sensors && rank < ranks_.size(); ++rank) {
    uint32_t wanted = 0;
    for (size_t own = 0; const size_t sensor : parts.plan().shares[rank].sensors)
      wanted |= (report_.arrays.wants_pixels(sensor) ? 1U : 0U) << own++;
    parts.receiver(rank).want_pixels(wanted);
  }
}

// A rank that was held up sees its frame late, and may then be quick.
void PartGatherer::note_part(size_t rank, int64_t seen_ns, int64_t ready_ns,
                             const Parameters& parameters) noexcept {
  if (ready_ns - std::min(seen_ns, own_seen_ns_ + parameters.period_ns) > parameters.deadline_ns)
    report_.ranks.late[rank].add();
  ranks_[rank].latency_ns = ready_ns - seen_ns;
}

void PartGatherer::note_processed(RankParts& parts) noexcept {
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    if (!parts.plan().shares[rank].sensors.empty()) report_.tell(RankTiming{rank, ranks_[rank].latency_ns});
  }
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
