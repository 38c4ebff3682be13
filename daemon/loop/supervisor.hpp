#pragma once

#include <cstdint>
#include <optional>

#include "pipeline/parameters/parameters.hpp"
#include "telemetry/event.hpp"

namespace aortc {

struct Condition {
  LoopState state = LoopState::open;
  Cause cause = Cause::start;
};

struct FrameHealth {
  bool fresh = true;  // no sensor has stopped
  bool lit = true;
  bool finite = true;
  bool saturated = false;
  bool stale = false;  // it then says nothing about the sensors
  bool dim = false, frozen = false;
  bool swinging = false;  // for a second already
  bool mirror_lagging = false;
};

// Knows the state, and says when frames, light, products or the mirrors call for another: see
// docs/operating.md. The loop carries that out and calls enter().
class Supervisor {
 public:
  LoopState state() const noexcept { return condition_.state; }
  Cause cause() const noexcept { return condition_.cause; }
  void enter(Condition condition, int64_t now_ns) noexcept;

  std::optional<Condition> before_command(const FrameHealth& health) const noexcept;
  std::optional<Condition> after_command(const FrameHealth& health, const SafetyParameters& safety,
                                         int64_t now_ns) noexcept;
  // Starts the clock on frames, if no frame has yet.
  void expect_frames(int64_t now_ns) noexcept { last_frame_ns_ = last_frame_ns_.value_or(now_ns); }
  // True once, when a neighbour limit has acted on every frame for a second.
  bool has_been_restrained(bool restrained, int64_t now_ns) noexcept;
  std::optional<Condition> on_clock(const SafetyParameters& safety, int64_t now_ns) noexcept;

 private:
  // A hold that the operator asked for neither resumes nor times out.
  bool holds_by_itself() const noexcept { return state() == LoopState::hold && cause() != Cause::request; }

  bool has_lagged_too_long(bool lagging, const SafetyParameters& safety, int64_t interval_ns) noexcept;

  Condition condition_;
  int64_t lagged_ns_ = 0;
  int64_t entered_ns_ = 0;
  std::optional<int64_t> last_frame_ns_, saturated_since_ns_, non_finite_since_ns_, restrained_since_ns_;
  bool long_restrained_ = false;
  int64_t good_frames_ = 0;
};

}  // namespace aortc
