// Plays a mirror's disturbance sequence, one shape for each frame, on the loop thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "pipeline/common/state_visitor.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

// Where a mirror's disturbance sequence has got to. It follows the camera's counter, so a skipped frame skips
// its shape.
class Disturbance {
 public:
  void advance(const MirrorParameters& mirror, uint64_t frame) noexcept {
    const size_t frames = mirror.disturbance.shapes.size() / mirror.actuators;
    if (stopped_ || played_ || frames == 0) return;
    if (!first_frame_) first_frame_ = frame;
    row_ = mirror.disturbance.repeat ? frame % frames : frame - *first_frame_;
    played_ = *row_ >= frames;
    if (played_) row_.reset();
  }

  // Starts a new sequence. If the end of a lease has brought an earlier one back, a stop stays in force, and
  // a sequence that does not repeat is not played again.
  void rewind(const MirrorParameters& mirror, bool reverts) noexcept {
    stopped_ = stopped_ && reverts;
    played_ = reverts && !mirror.disturbance.repeat;
    first_frame_ = row_ = std::nullopt;
  }

  void stop() noexcept {
    stopped_ = true;
    row_.reset();
  }

  // The shape is empty while no sequence is playing.
  std::span<const float> shape(const MirrorParameters& mirror) const noexcept {
    if (!row_) return {};
    return std::span(mirror.disturbance.shapes).subspan(*row_ * mirror.actuators, mirror.actuators);
  }

  void visit_state(const MirrorParameters& mirror, StateVisitor& state) {
    state.number("stopped", stopped_);
    state.number("played", played_);
    state.counter("first_frame", first_frame_);
    state.counter("row", row_);
    state.require("row", !row_ || *row_ < mirror.disturbance.shapes.size() / mirror.actuators);
  }

 private:
  bool stopped_ = false;
  bool played_ = false;  // to the end, of one that does not repeat
  std::optional<uint64_t> first_frame_, row_;
};

}  // namespace aortc
