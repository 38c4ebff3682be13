// The check behind safety.stale_periods, which keeps frames that waited in a queue from being integrated.
#pragma once

#include <cstdint>
#include <optional>

namespace aortc {

// Tells stale frames from fresh ones: by their stamps where those are on our clock, and otherwise by how long
// the loop left its sources unread. For the loop thread, which hands in every time.
class FrameAgeCheck {
 public:
  struct Frame {
    int64_t now_ns = 0;             // steady
    std::optional<int64_t> age_ns;  // from its stamp
    int64_t unread_ns = 0;          // the longest that it can have lain in the source
    bool overtook_others = false;
    bool stamp_covers_set = true;  // false if other sensors' frames go with it
  };

  // Notes a look at the sources that gave no frame, `away_ns` after the last look. A backlog may still be in
  // libzmq's I/O thread, or the loop may be `skipping` through it.
  void note_away(int64_t now_ns, int64_t away_ns, bool skipping) noexcept;
  // `margin_ns` is how much older than usual a fresh frame may be.
  bool is_stale(const Frame& frame, int64_t period_ns, int64_t margin_ns) noexcept;

 private:
  bool is_old(int64_t age_ns, int64_t now_ns, int64_t margin_ns) noexcept;
  bool is_in_backlog(const Frame& frame, int64_t period_ns, int64_t margin_ns) noexcept;

  std::optional<int64_t> usual_age_ns_, usual_unread_ns_;
  // The start and the age of a run of equally old frames, which may mean that a clock was set.
  std::optional<int64_t> shifted_since_ns_;
  int64_t shifted_age_ns_ = 0;
  int64_t last_frame_ns_ = 0, interval_ns_ = 0;
  int64_t away_ns_ = 0, away_counts_until_ns_ = 0;
  int64_t backlog_until_ns_ = 0, backlog_at_most_until_ns_ = 0;
};

}  // namespace aortc
