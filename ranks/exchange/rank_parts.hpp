// RankParts, what the loop thread uses of an engine that is spread over ranks, to learn when a frame can
// finish.
#pragma once

#include <span>

#include "ranks/exchange/part_receiver.hpp"
#include "ranks/plan/rank_plan.hpp"

namespace aortc {

// Before FrameEngine::finish(), the loop has rank 0 compute its own part, and checks that the part of every
// other rank with work has come and is of the same frame.
class RankParts {
 public:
  virtual const ranks::RankPlan& plan() const noexcept = 0;
  // `rank` counts from 1.
  virtual ranks::PartReceiver& receiver(size_t rank) noexcept = 0;

  // The own part lasts until a frame, the feedback or the parameters change.
  virtual bool has_own_part() const noexcept = 0;
  // False if the engine did not answer.
  [[nodiscard]] virtual bool compute_own_part() noexcept = 0;
  // Adds the parts of the first `ranks` while the others are awaited, so that finish() has less to do. If one
  // of them is replaced, the sum begins again.
  virtual void add_parts(size_t ranks) noexcept = 0;
  // Sends each rank what has changed for it.
  virtual void send_turns() noexcept = 0;
  // Makes the engine report a failure. `why` is copied.
  virtual void note_failure(size_t rank, std::string_view why) noexcept = 0;
  // When the parts of the last frame had been added.
  virtual int64_t added_ns() const noexcept = 0;

 protected:
  ~RankParts() = default;
};

}  // namespace aortc
