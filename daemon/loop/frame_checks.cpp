#include "daemon/loop/frame_checks.hpp"

#include <algorithm>
#include <utility>

namespace aortc {

void FrameChecks::note_sources_empty(int64_t now_ns) noexcept {
  constexpr int64_t kLongestHandOverNs = 100 * kMillisecondNs;
  const int64_t away_ns = now_ns - std::exchange(read_until_ns_, now_ns);
  if (now_ns < away_counts_until_ns_ && away_ns < away_ns_) return;
  away_ns_ = away_ns;
  away_counts_until_ns_ = now_ns + std::min(away_ns, kLongestHandOverNs);
}

bool FrameChecks::is_stale(const Arrival& arrival, const Parameters& parameters, int64_t now_ns) noexcept {
  if (!parameters.safety.stale_ns) return false;
  const uint64_t skipped = report_.sensors[0].skipped.get();
  const int64_t away_ns = now_ns < std::exchange(away_counts_until_ns_, 0) ? away_ns_ : 0;
  FrameAgeCheck::Frame frame{.now_ns = now_ns,
                             .unread_ns = std::max(now_ns - read_until_ns_, away_ns),
                             .overtook_others = std::exchange(skipped_, skipped) != skipped,
                             .stamp_covers_set = parameters.sensors.size() == 1};
  // A stamp that stands still is no clock.
  if (std::exchange(last_stamp_ns_, arrival.time_ns) != arrival.time_ns && arrival.time_ns > 0)
    frame.age_ns = utc_ns() - arrival.time_ns;
  return age_.is_stale(frame, parameters.period_ns, *parameters.safety.stale_ns);
}

bool FrameChecks::judge(FrameHealth& health, const Parameters& parameters, const EngineBuffers& buffers,
                        const Corrector& corrector, bool integrated, int64_t now_ns) noexcept {
  SensorSet sampled;
  for (size_t at = 0; at < parameters.sensors.size(); ++at) {
    const uint64_t processed = report_.sensors[at].processed.get();
    sampled[at] = std::exchange(processed_[at], processed) != processed && buffers.absent[at] == 0;
  }
  const auto sight = sight_.judge(parameters, buffers, sampled, corrector, integrated);
  health.dim = sight.dim;
  health.frozen = sight.frozen;
  if (integrated && !sight.dim) {
    health.swinging = swing_.has_swung_for_a_second(parameters, corrector.held(), now_ns);
    const bool was_diverging = diverging();
    growth_.follow(parameters, buffers.slopes, corrector.held());
    if (diverging() && !was_diverging) report_.tell({.kind = EventKind::diverging});
  }
  return sight.first_repeat;
}

void FrameChecks::reset() noexcept {
  sight_.reset();
  swing_.reset();
  growth_.reset();
}

void FrameChecks::adopt(const Parameters& old, const Parameters& parameters) noexcept {
  sight_.forget_flux();
  if (old.reference != parameters.reference) growth_.reset();
}

}  // namespace aortc
