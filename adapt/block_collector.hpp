// Gathers a closed loop's frames into blocks, live or from a recording.
#pragma once

#include <deque>

#include "adapt/loop_model.hpp"

namespace aortc::adapt {

// One closed frame, as the daemon gives it.
struct ModalFrame {
  uint64_t counter = 0, sequence = 0;
  std::span<const float> products, applied;
};

// A block with a row for each frame, which is the cheap way to collect it.
struct FrameRows {
  ModalBlock by_mode() const;

  size_t modes = 0, frames = 0;
  std::vector<Run> runs;
  std::vector<float> sensed, applied, probe;
};

class BlockCollector {
 public:
  // The model must outlive it.
  explicit BlockCollector(const LoopModel& model) : model_(model), rows_{model.modes} {}

  // Takes every frame, and returns its residual. That is null for the first few after a gap, and for a frame
  // that is not finite.
  const Eigen::ArrayXf* follow(const ModalFrame& frame);
  // Adds the frame for which follow() has just returned a residual. There may be no probe.
  void keep(std::span<const float> probe_sizes);

  size_t frames() const { return rows_.frames; }
  // Returns what was kept, and starts anew.
  FrameRows take();

 private:
  const LoopModel& model_;
  std::deque<Eigen::ArrayXf> applied_;  // the newest first, back to the last gap
  Eigen::ArrayXf residual_;
  uint64_t sequence_ = 0, counter_ = 0, previous_counter_ = 0, kept_sequence_ = 0;
  FrameRows rows_;
};

}  // namespace aortc::adapt
