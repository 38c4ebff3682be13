#include "daemon/loop/supervisor.hpp"

#include <algorithm>
#include <utility>

#include "base/clock.hpp"

namespace aortc {
namespace {

bool has_lasted_a_second(bool happening, std::optional<int64_t>& since_ns, int64_t now_ns) {
  if (!happening) {
    since_ns.reset();
    return false;
  }
  if (!since_ns) since_ns = now_ns;
  return now_ns - *since_ns >= kSecondNs;
}

}  // namespace

void Supervisor::enter(Condition condition, int64_t now_ns) noexcept {
  condition_ = condition;
  entered_ns_ = now_ns;
  saturated_since_ns_.reset();
  non_finite_since_ns_.reset();
  good_frames_ = lagged_ns_ = 0;
}

std::optional<Condition> Supervisor::before_command(const FrameHealth& health) const noexcept {
  if (state() != LoopState::closed || (health.fresh && health.lit)) return std::nullopt;
  return Condition{LoopState::hold, health.fresh ? Cause::low_light : Cause::frame_timeout};
}

std::optional<Condition> Supervisor::after_command(const FrameHealth& health, const SafetyParameters& safety,
                                                   int64_t now_ns) noexcept {
  if (health.stale) return std::nullopt;
  const int64_t interval_ns = now_ns - std::exchange(last_frame_ns_, now_ns).value_or(now_ns);
  if (holds_by_itself()) {
    const bool good = health.fresh && health.lit && !health.dim && !health.frozen;
    good_frames_ = good ? good_frames_ + 1 : 0;
    if (good_frames_ >= safety.resume_frames) return Condition{LoopState::closed, Cause::resumed};
  }
  if (state() != LoopState::closed) return std::nullopt;
  if (health.dim) return Condition{LoopState::hold, Cause::low_light};
  if (health.frozen) return Condition{LoopState::hold, Cause::frozen};
  if (health.swinging) return Condition{LoopState::fault, Cause::unstable};
  if (has_lagged_too_long(health.mirror_lagging, safety, interval_ns))
    return Condition{LoopState::fault, Cause::mirror_stalled};
  if (has_lasted_a_second(!health.finite, non_finite_since_ns_, now_ns)) {
    return Condition{LoopState::fault, Cause::non_finite};
  }
  if (has_lasted_a_second(health.saturated, saturated_since_ns_, now_ns)) {
    return Condition{LoopState::fault, Cause::saturation};
  }
  return std::nullopt;
}

// A stock ZeroMQ peer that is too slow empties the link in bursts, so time in between makes up for little.
bool Supervisor::has_lagged_too_long(bool lagging, const SafetyParameters& safety,
                                     int64_t interval_ns) noexcept {
  if (!safety.slow_mirror_ns) return false;
  const int64_t counted_ns = std::min(interval_ns, *safety.slow_mirror_ns / 10);
  lagged_ns_ = std::max<int64_t>(0, lagged_ns_ + (lagging ? counted_ns : -counted_ns / 10));
  return lagged_ns_ >= *safety.slow_mirror_ns;
}

bool Supervisor::has_been_restrained(bool restrained, int64_t now_ns) noexcept {
  const bool was =
      std::exchange(long_restrained_, has_lasted_a_second(restrained, restrained_since_ns_, now_ns));
  return long_restrained_ && !was;
}

std::optional<Condition> Supervisor::on_clock(const SafetyParameters& safety, int64_t now_ns) noexcept {
  if (!last_frame_ns_) return std::nullopt;
  const bool silent = now_ns - std::max(*last_frame_ns_, entered_ns_) >= safety.frame_timeout_ns;
  if (state() == LoopState::closed && silent) return Condition{LoopState::hold, Cause::frame_timeout};
  if (!holds_by_itself()) return std::nullopt;
  if (silent) good_frames_ = 0;
  if (now_ns - entered_ns_ >= safety.hold_ns) return Condition{LoopState::fault, cause()};
  return std::nullopt;
}

}  // namespace aortc
