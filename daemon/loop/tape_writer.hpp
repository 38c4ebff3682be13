// Writes the loop's steps and state snapshots to the flight recorder's tape, on the loop thread.
#pragma once

#include "daemon/loop/frame_cycle.hpp"
#include "daemon/loop/gatherer.hpp"
#include "telemetry/recording/tape.hpp"

namespace aortc {

// A dump must begin at a snapshot, so it loses at most the oldest of this many parts of the tape.
inline constexpr size_t kSnapshotsPerTape = 16;

RowShapes row_shapes(const Parameters& parameters, bool with_pixels = true) noexcept;

// Every method does nothing if the tape is null.
class TapeWriter {
 public:
  TapeWriter(Tape* tape, bool keeps_pixels, const LoopReport& report)
      : tape_(tape), keeps_pixels_(keeps_pixels), report_(report) {}

  void frame(Step step, const Arrival& arrival, const FrameCycle& cycle, Gatherer& gatherer) noexcept;
  // Records a step that is not a frame.
  void event(Step step, const FrameCycle& cycle) noexcept;
  // Records a `place` step, after a snapshot that tells a replay where the mirror was found.
  void placement(const Step& step, FrameCycle& cycle) noexcept;
  void frame_lost() noexcept;
  // Adds a snapshot if one is due. Call it between steps.
  void snapshot_if_due(FrameCycle& cycle) noexcept;

 private:
  void snapshot(FrameCycle& cycle, bool begins_segment) noexcept;
  void mark_trouble(const Step& step) noexcept;
  void append_floats(RecordKind kind, size_t place, std::span<const float> values) noexcept;
  void close_group(Step step, const FrameCycle& cycle) noexcept;

  Tape* const tape_;
  const bool keeps_pixels_;
  const LoopReport& report_;
  bool snapshot_due_ = true;
  uint64_t snapshot_end_ = 0;  // from its start, a large snapshot would make the next one due at once
};

}  // namespace aortc
