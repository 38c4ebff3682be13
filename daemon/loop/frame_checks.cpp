#include "daemon/loop/frame_checks.hpp"

#include <utility>

namespace aortc {

void FrameChecks::note_sources_empty(int64_t now_ns) noexcept {
  timing_.age.note_away(now_ns, now_ns - std::exchange(timing_.read_until_ns, now_ns),
                        report_.sensors[0].skipped.get() != timing_.skipped);
}

bool FrameChecks::is_stale(const Arrival& arrival, const Parameters& parameters, int64_t now_ns) noexcept {
  if (!parameters.safety.stale_ns) return false;
  const uint64_t skipped = report_.sensors[0].skipped.get();
  FrameAgeCheck::Frame frame{.now_ns = now_ns,
                             .unread_ns = now_ns - timing_.read_until_ns,
                             .overtook_others = std::exchange(timing_.skipped, skipped) != skipped,
                             .stamp_covers_set = parameters.sensors.size() == 1};
  // A timestamp that does not advance says nothing about the frame's age.
  if (std::exchange(timing_.last_stamp_ns, arrival.time_ns) != arrival.time_ns && arrival.time_ns > 0)
    frame.age_ns = utc_ns() - arrival.time_ns;
  return timing_.age.is_stale(frame, parameters.period_ns, *parameters.safety.stale_ns);
}

void FrameChecks::note_frame(bool stale, int64_t now_ns) noexcept {
  if (!stale) {
    tell_of_stale_frames_ns_.reset();
    return;
  }
  report_.stale_frames.add();
  if (!tell_of_stale_frames_ns_) tell_of_stale_frames_ns_ = now_ns + kSecondNs / 2;
  if (now_ns < *tell_of_stale_frames_ns_) return;
  tell_of_stale_frames_ns_ = INT64_MAX;
  report_.tell({.kind = EventKind::stale_frames});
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
    health.swinging = swing_.swinging_for_a_second(parameters, corrector.held(), now_ns);
    const bool was_diverging = diverging();
    growth_.follow(parameters, buffers.slopes, corrector.held());
    if (diverging() && !was_diverging) report_.tell({.kind = EventKind::diverging});
  }
  return sight.first_repeat;
}

void FrameChecks::reset() noexcept {
  sight_.forget_slopes();
  swing_.reset();
  growth_.reset();
}

void FrameChecks::adopt(const Parameters& old, const Parameters& parameters) noexcept {
  if (old.reference != parameters.reference) growth_.reset();
}

}  // namespace aortc
