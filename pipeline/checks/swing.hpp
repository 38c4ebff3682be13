// The check behind safety.max_swinging, which detects an unstable loop that only its step limit bounds.
#pragma once

#include <cstdint>
#include <vector>

#include "pipeline/command/corrector.hpp"

namespace aortc {

// Notices a loop that oscillates as fast as its step limit lets it. It follows the correction, so that a
// disturbance does not count. It allocates only when constructed.
class SwingCheck {
 public:
  explicit SwingCheck(size_t actuators) : last_(actuators), rises_(actuators), falls_(actuators) {}

  // Call it after each integrated frame. Once too much of a mirror has swung to and fro for a second,
  // it returns the mirrors that still do.
  MirrorSet swinging_for_a_second(const Parameters& parameters, std::span<const float> correction,
                                  int64_t now_ns) noexcept;
  void reset() noexcept { frames_ = -1; }

 private:
  MirrorSet swinging_mirrors(const Parameters& parameters) const noexcept;
  void begin_window(int64_t now_ns) noexcept;

  std::vector<float> last_;
  std::vector<uint32_t> rises_, falls_;  // the large moves in this window
  int64_t frames_ = -1;                  // in this window; -1 before the first
  int64_t window_began_ns_ = 0, calm_until_ns_ = 0, swung_frames_ = 0;
};

}  // namespace aortc
