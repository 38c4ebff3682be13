// Step, the record of one action of the loop, such as a frame or a change of state: see "Tables" in
// docs/recording.md.
#pragma once

#include <cstdint>
#include <string_view>

#include "telemetry/event.hpp"

namespace aortc {

enum class StepKind : uint8_t {
  frame,
  command,
  state,
  parameters,
  revert,
  close,
  release,
  abandon,
  park,
  place,
  mark,
  rewind
};

inline constexpr StepKind kLastStepKind = StepKind::rewind;

inline constexpr std::string_view kStepNames[] = {"frame",  "command", "state",   "parameters",
                                                  "revert", "close",   "release", "abandon",
                                                  "park",   "place",   "mark",    "rewind"};

// A step holds all that the clock, the peers and the operator decided, so that replay can recompute the rest.
struct Step {
  StepKind kind = StepKind::frame;
  Cause cause = Cause::start;
  LoopState state = LoopState::open;
  uint16_t mirrors = 0, closed = 0, absent = 0, offloaded = 0;  // a bit for each
  uint64_t row = 0;                                             // known once it is in a segment
  uint64_t sequence = 0, generation = 0, frame = 0;
  int64_t time_ns = 0, utc_ns = 0, latency_ns = 0, ramp_ns = 0;

  bool sends() const noexcept { return kind == StepKind::frame || kind == StepKind::command; }
  bool adopts() const noexcept { return kind == StepKind::parameters || kind == StepKind::revert; }
};

}  // namespace aortc
