#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

// Where a mirror's disturbance sequence has got to. It follows the camera's counter, so a skipped frame skips
// its shape.
class Disturbance {
 public:
  void advance(const MirrorParameters& mirror, uint64_t frame) noexcept {
    const size_t frames = mirror.disturbance.shapes.size() / mirror.actuators;
    if (stopped_ || frames == 0) return;
    if (!first_frame_) first_frame_ = frame;
    row_ = mirror.disturbance.repeat ? frame % frames : frame - *first_frame_;
    if (*row_ >= frames) stop();
  }

  void rewind(bool even_if_stopped) noexcept {
    stopped_ = stopped_ && !even_if_stopped;
    first_frame_ = row_ = std::nullopt;
  }

  void stop() noexcept {
    stopped_ = true;
    row_.reset();
  }

  // Empty where none is playing.
  std::span<const float> shape(const MirrorParameters& mirror) const noexcept {
    if (!row_) return {};
    return std::span(mirror.disturbance.shapes).subspan(*row_ * mirror.actuators, mirror.actuators);
  }

 private:
  bool stopped_ = false;
  std::optional<uint64_t> first_frame_, row_;
};

}  // namespace aortc
