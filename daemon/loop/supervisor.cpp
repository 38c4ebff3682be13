#include "daemon/loop/supervisor.hpp"

#include <algorithm>
#include <utility>

#include "config/clock.hpp"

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
  good_frames_ = 0;
}

std::optional<Condition> Supervisor::before_command(const FrameHealth& health) const noexcept {
  if (state() != LoopState::closed || (health.fresh && health.lit)) return std::nullopt;
  return Condition{LoopState::hold, health.fresh ? Cause::low_light : Cause::frame_timeout};
}

std::optional<Condition> Supervisor::after_command(const FrameHealth& health, const SafetyParameters& safety,
                                                   int64_t now_ns) noexcept {
  last_frame_ns_ = now_ns;
  if (holds_by_itself()) {
    good_frames_ = health.fresh && health.lit ? good_frames_ + 1 : 0;
    if (good_frames_ >= safety.resume_frames) return Condition{LoopState::closed, Cause::resumed};
  }
  if (state() != LoopState::closed) return std::nullopt;
  if (has_lasted_a_second(!health.finite, non_finite_since_ns_, now_ns)) {
    return Condition{LoopState::fault, Cause::non_finite};
  }
  if (has_lasted_a_second(health.saturated, saturated_since_ns_, now_ns)) {
    return Condition{LoopState::fault, Cause::saturation};
  }
  return std::nullopt;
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
