#include "pipeline/checks/swing.hpp"

#include <algorithm>

#include "base/clock.hpp"

namespace aortc {
namespace {

// A window must hold several periods of an oscillation, also in a slow loop.
constexpr int64_t kSwingWindowNs = kSecondNs / 4;
constexpr int64_t kFewestSwingFrames = 24;
// An actuator swings if half of its moves are large, and at least one in this many is so in each direction.
constexpr int64_t kFramesPerLargeMove = 8;

}  // namespace

MirrorSet SwingCheck::swinging_for_a_second(const Parameters& parameters, std::span<const float> correction,
                                            int64_t now_ns) noexcept {
  if (frames_ < 0) {
    copy_values(correction, last_.data());
    calm_until_ns_ = now_ns;
    swung_frames_ = 0;
    begin_window(now_ns);
    return {};
  }
  for (const MirrorParameters& mirror : parameters.mirrors) {
    const float* large = mirror.large_move.data();
    const float* now = mirror.part_of(correction).data();
    float* last = mirror.part_of(last_).data();
    uint32_t* rises = mirror.part_of(rises_).data();
    uint32_t* falls = mirror.part_of(falls_).data();
#pragma omp simd
    for (size_t at = 0; at < mirror.actuators; ++at) {
      constexpr float kNearly = 0.95F;
      const float move = now[at] - last[at];
      last[at] = now[at];
      rises[at] += move > kNearly * large[at] ? 1 : 0;
      falls[at] += move < -kNearly * large[at] ? 1 : 0;
    }
  }
  if (++frames_ < kFewestSwingFrames || now_ns - window_began_ns_ < kSwingWindowNs) return {};
  swung_frames_ += frames_;
  const MirrorSet swinging = swinging_mirrors(parameters);
  if (swinging.none()) {
    calm_until_ns_ = now_ns;
    swung_frames_ = 0;
  }
  begin_window(now_ns);
  // A second's worth of frames must have passed too, because a simulator may send them more slowly than
  // rate_hz.
  const int64_t swung_ns = std::min(now_ns - calm_until_ns_, swung_frames_ * parameters.period_ns);
  return swung_ns >= kSecondNs ? swinging : MirrorSet();
}

MirrorSet SwingCheck::swinging_mirrors(const Parameters& parameters) const noexcept {
  MirrorSet mirrors;
  for (size_t place = 0; place < parameters.mirrors.size(); ++place) {
    const MirrorParameters& mirror = parameters.mirrors[place];
    size_t swinging = 0;
    for (size_t at = mirror.first; at < mirror.first + mirror.actuators; ++at) {
      const int64_t rises = rises_[at];
      const int64_t falls = falls_[at];
      swinging +=
          2 * (rises + falls) >= frames_ && std::min(rises, falls) * kFramesPerLargeMove >= frames_ ? 1 : 0;
    }
    mirrors[place] = parameters.safety.max_swinging.is_exceeded(swinging, mirror.actuators);
  }
  return mirrors;
}

void SwingCheck::begin_window(int64_t now_ns) noexcept {
  std::ranges::fill(rises_, 0);
  std::ranges::fill(falls_, 0);
  frames_ = 0;
  window_began_ns_ = now_ns;
}

}  // namespace aortc
