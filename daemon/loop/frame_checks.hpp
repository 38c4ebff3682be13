// Runs the per-frame safety checks (stale, dim or frozen frames, oscillation and divergence) and keeps their
// history. It is for the loop thread.
#pragma once

#include <array>

#include "daemon/loop/frame_health.hpp"
#include "daemon/loop/intake.hpp"
#include "daemon/loop/prefetch.hpp"
#include "pipeline/checks/frame_age.hpp"
#include "pipeline/checks/growth.hpp"
#include "pipeline/checks/sight.hpp"
#include "pipeline/checks/swing.hpp"

namespace aortc {

class FrameChecks {
 public:
  FrameChecks(size_t actuators, LoopReport& report) : swing_(actuators), report_(report) {}

  // Notes that the loop was reading the sources up to this time.
  void note_sources_read(int64_t until_ns) noexcept { timing_.read_until_ns = until_ns; }
  // Only the sleep itself counts as reading, since the loop may have been held up just before it.
  void note_slept_on_sources(int64_t duration_ns) noexcept { timing_.read_until_ns += duration_ns; }
  // The next frame has been waiting since this time, though it was read.
  void note_waited_since(int64_t time_ns) noexcept {
    timing_.read_until_ns = std::min(timing_.read_until_ns, time_ns);
  }
  // Notes that the sources gave no frame.
  void note_sources_empty(int64_t now_ns) noexcept;
  // Prefetches what is_stale() reads.
  void warm_cache() const noexcept { prefetch_bytes(&timing_, sizeof timing_); }
  // Call it just before the frame's command is computed.
  bool is_stale(const Arrival& arrival, const Parameters& parameters, int64_t now_ns) noexcept;
  // Call it after the command is sent. It counts a stale frame, and warns once of a long run of them.
  void note_frame(bool stale, int64_t now_ns) noexcept;
  // Call it after note_frame(), in `closed` or `hold`. It fills in the health, and returns whether the slopes
  // have just begun to repeat.
  bool judge(FrameHealth& health, const Parameters& parameters, const EngineBuffers& buffers,
             const Corrector& corrector, bool integrated, int64_t now_ns) noexcept;
  bool diverging() const noexcept { return growth_.diverging(); }

  // Call reset() when a mirror is closed, opened or paused. Only `close` also calls forget_flux(), which
  // accepts the present light as normal.
  void reset() noexcept;
  void forget_flux() noexcept { sight_.forget_flux(); }
  // Restarts the divergence check if the reference slopes changed, since the same light then gives another
  // residual.
  void adopt(const Parameters& old, const Parameters& parameters) noexcept;

 private:
  struct {
    FrameAgeCheck age;
    int64_t read_until_ns = 0, last_stamp_ns = 0;
    uint64_t skipped = 0;
  } timing_;
  SightCheck sight_;
  SwingCheck swing_;
  GrowthCheck growth_;
  LoopReport& report_;
  std::optional<int64_t> tell_of_stale_frames_ns_;
  std::array<uint64_t, kMaxListEntries> processed_{};
};

}  // namespace aortc
