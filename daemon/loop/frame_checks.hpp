#pragma once

#include <array>

#include "daemon/loop/intake.hpp"
#include "daemon/loop/prefetch.hpp"
#include "daemon/loop/supervisor.hpp"
#include "pipeline/checks/frame_age.hpp"
#include "pipeline/checks/growth.hpp"
#include "pipeline/checks/sight.hpp"
#include "pipeline/checks/swing.hpp"

namespace aortc {

// Runs the checks on a loop that cannot see, or that runs away, and keeps their history. For the loop thread.
class FrameChecks {
 public:
  FrameChecks(size_t actuators, LoopReport& report) : swing_(actuators), report_(report) {}

  // The sources were read up to this time, or watched in a sleep.
  void note_sources_read(int64_t until_ns) noexcept { timing_.read_until_ns = until_ns; }
  // They were found empty. If the loop was away before that, its backlog may still be in libzmq's thread.
  void note_sources_empty(int64_t now_ns) noexcept;
  // Fetches what is_stale() reads.
  void warm_cache() const noexcept { prefetch_bytes(&timing_, sizeof timing_); }
  // Just before the frame's command is made.
  bool is_stale(const Arrival& arrival, const Parameters& parameters, int64_t now_ns) noexcept;
  // After it has left: counts a stale frame, and warns once of a long run of them.
  void note_frame(bool stale, int64_t now_ns) noexcept;
  // Then, in `closed` or `hold`. Fills in the health, and returns whether the slopes have just
  // begun to repeat.
  bool judge(FrameHealth& health, const Parameters& parameters, const EngineBuffers& buffers,
             const Corrector& corrector, bool integrated, int64_t now_ns) noexcept;
  bool diverging() const noexcept { return growth_.diverging(); }

  // When a mirror is closed, opened or paused. Only `close` accepts the present light as the usual one.
  void reset() noexcept;
  void forget_flux() noexcept { sight_.forget_flux(); }
  // A new reference gives another residual for the same light.
  void adopt(const Parameters& old, const Parameters& parameters) noexcept;

 private:
  struct {
    FrameAgeCheck age;
    int64_t read_until_ns = 0, last_stamp_ns = 0;
    int64_t away_ns = 0, away_counts_until_ns = 0;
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
