#include "daemon/loop/rank_watch.hpp"

namespace aortc {
namespace {

void raise_to(Counter& counter, uint64_t value) {
  if (value > counter.get()) counter.add(value - counter.get());
}

}  // namespace

void RankWatch::tend(RankParts& parts, int64_t now_ns) noexcept {
  if (now_ns - last_look_ns_ >= kMillisecondNs) listen(parts, now_ns, timeout_ns_);
}

void RankWatch::note_stopping(RankParts& parts) noexcept {
  constexpr int64_t kLongestSilenceNs = 700 * kMillisecondNs;
  if (!std::exchange(is_stopping_, true))
    listen(parts, steady_ns(), std::min(timeout_ns_, kLongestSilenceNs));
}

void RankWatch::listen(RankParts& parts, int64_t now_ns, int64_t longest_silence_ns) noexcept {
  // Time for which this thread was held up is no silence of the others.
  const int64_t listened_ns = std::min(now_ns - std::exchange(last_look_ns_, now_ns), ranks::kHeartbeatNs);
  for (size_t rank = 1; rank < silences_ns_.size(); ++rank) {
    silences_ns_[rank] += listened_ns;
    while (const ranks::Heartbeat* heartbeat = parts.receiver(rank).poll_heartbeat()) {
      silences_ns_[rank] = 0;
      take(rank, *heartbeat, parts);
    }
    if (silences_ns_[rank] <= longest_silence_ns + 2 * ranks::kHeartbeatNs) continue;
    parts.note_failure(rank, "it has died or hung, and its heartbeats have stopped");
    has_failed_ = true;
  }
}

void RankWatch::take(size_t rank, const ranks::Heartbeat& heartbeat, RankParts& parts) noexcept {
  is_asked_to_stop_ = is_asked_to_stop_ || heartbeat.asks_to_stop;
  if (heartbeat.failure[0] != 0) {
    parts.note_failure(rank, heartbeat.failure.data());
    has_failed_ = true;
  }
  if (heartbeat.notice.message[0] != 0 && !report_.ranks.camera_notices.try_push(heartbeat.notice))
    report_.records_lost.add();
  // Where all ranks read the same cameras, rank 0's own counts stand for them.
  if (parts.plan().split == ranks::Split::rows) return;
  const std::vector<size_t>& sensors = parts.plan().cameras[rank];
  for (size_t own = 0; own < sensors.size(); ++own) {
    const ranks::SensorCounts& counts = heartbeat.sensors[own];
    SensorReport& report = report_.sensors[sensors[own]];
    raise_to(report.skipped, counts.finished - std::min(counts.finished, report.processed.get()));
    raise_to(report.lost, counts.lost);
    raise_to(report.restarts, counts.restarts);
    for (size_t cause = 0; cause < kRejections; ++cause)
      raise_to(report.rejected[cause], counts.rejected[cause]);
  }
  if (!heartbeat.has_event || heartbeat.event.source >= sensors.size()) return;
  Event event = heartbeat.event;
  event.source = sensors[event.source];
  report_.tell(event);
}

}  // namespace aortc
