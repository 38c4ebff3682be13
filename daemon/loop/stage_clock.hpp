// Splits a frame's latency into stages, from the loop thread's timestamps and the engine's own timings.
#pragma once

#include <algorithm>

#include "base/stages.hpp"

namespace aortc {

// When the loop thread passed each point of a frame.
struct FrameMarks {
  int64_t seen_ns = 0, started_ns = 0, finished_ns = 0, steered_ns = 0, sent_ns = 0;
};

// The stages add up to the latency exactly. `early` is the engine's work before started_ns, and `late` its
// work after.
inline StageTimes divide_latency(const FrameMarks& marks, StageTimes early, StageTimes late) noexcept {
  StageTimes stages;
  // Adds the engine's work to the stages, and returns the time left over. The work is capped, since the
  // engine's clock may measure more than the host's did.
  const auto add_work = [&](StageTimes& work, int64_t left_ns) {
    for (const Stage stage : {Stage::transfer, Stage::slopes, Stage::product, Stage::command}) {
      const int64_t share_ns = std::min(work[stage], left_ns);
      stages[stage] += share_ns;
      left_ns -= share_ns;
    }
    return left_ns;
  };
  const int64_t intake_ns = add_work(early, marks.started_ns - marks.seen_ns);
  stages[Stage::wait] = add_work(late, marks.finished_ns - marks.started_ns);
  stages[Stage::transfer] += intake_ns;
  stages[Stage::command] += marks.steered_ns - marks.finished_ns;
  stages[Stage::send] = marks.sent_ns - marks.steered_ns;
  return stages;
}

}  // namespace aortc
