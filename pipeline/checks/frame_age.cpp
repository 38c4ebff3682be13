#include "pipeline/checks/frame_age.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.hpp"

namespace aortc {
namespace {

// Stamps that usually lie further from our clock may be a simulator's, whose time runs at any speed.
constexpr int64_t kLargestUsualAgeNs = 60 * kSecondNs;
// The usual age and the usual unread time are means over this many frames.
constexpr int64_t kUsualFrames = 32;
constexpr int64_t kLongestHandOverNs = 100 * kMillisecondNs;

}  // namespace

void FrameAgeCheck::note_away(int64_t now_ns, int64_t away_ns, bool skipping) noexcept {
  if ((skipping || now_ns < away_counts_until_ns_) && away_ns < away_ns_) return;
  away_ns_ = away_ns;
  away_counts_until_ns_ = now_ns + std::min(away_ns, kLongestHandOverNs);
}

bool FrameAgeCheck::is_stale(const Frame& frame, int64_t period_ns, int64_t margin_ns) noexcept {
  interval_ns_ = frame.now_ns - std::exchange(last_frame_ns_, frame.now_ns);
  const bool in_backlog = is_in_backlog(frame, period_ns, margin_ns);
  if (!frame.age_ns || (!usual_age_ns_ && std::abs(*frame.age_ns) > kLargestUsualAgeNs)) return in_backlog;
  const bool has_usual = usual_age_ns_.has_value();
  const int64_t age_ns = std::clamp(*frame.age_ns, -1000 * kLargestUsualAgeNs, 1000 * kLargestUsualAgeNs);
  const bool old = is_old(age_ns, frame.now_ns, margin_ns);
  return old || (in_backlog && !(has_usual && frame.stamp_covers_set));
}

// A backlog gets younger as it drains, and a link that is too slow gets older. Frames that stay equally old,
// or equally young, for a second mean that a clock was set.
bool FrameAgeCheck::is_old(int64_t age_ns, int64_t now_ns, int64_t margin_ns) noexcept {
  int64_t& usual_ns = usual_age_ns_ ? *usual_age_ns_ : usual_age_ns_.emplace(age_ns);
  if (std::abs(age_ns - usual_ns) <= margin_ns) {
    // The usual age rises no faster than clocks drift, or a queue that slowly grows would pass for usual.
    usual_ns += std::min((age_ns - usual_ns) / kUsualFrames, interval_ns_ / 1000);
    shifted_since_ns_.reset();
    return false;
  }
  if (!shifted_since_ns_ || std::abs(age_ns - shifted_age_ns_) > margin_ns) {
    shifted_since_ns_ = now_ns;
    shifted_age_ns_ = age_ns;
  }
  const bool old = age_ns > usual_ns;
  if (now_ns - *shifted_since_ns_ < kSecondNs) return old;
  usual_age_ns_.reset();
  return false;
}

// After the loop was away, a backlog comes in batches. It has ended once frames have kept their pace for the
// margin, and cannot take longer to drain than it took to build up.
bool FrameAgeCheck::is_in_backlog(const Frame& frame, int64_t period_ns, int64_t margin_ns) noexcept {
  const bool away_counts = frame.overtook_others || frame.now_ns < away_counts_until_ns_;
  const int64_t unread_ns = std::max(frame.unread_ns, away_counts ? away_ns_ : 0);
  away_ns_ = 0;
  // Time that was spent in skipping frames does not show that the backlog has ended.
  const int64_t quiet_until_ns = frame.now_ns - (frame.overtook_others ? interval_ns_ : 0);
  int64_t& usual_ns = usual_unread_ns_ ? *usual_unread_ns_ : usual_unread_ns_.emplace(unread_ns);
  const int64_t extra_ns = unread_ns - usual_ns;
  usual_ns += std::min(extra_ns, margin_ns) / kUsualFrames;
  if (extra_ns > margin_ns) {
    backlog_at_most_until_ns_ = std::max(backlog_at_most_until_ns_, frame.now_ns + extra_ns);
  } else if (quiet_until_ns >= std::min(backlog_until_ns_, backlog_at_most_until_ns_)) {
    return false;
  } else if (!frame.overtook_others && interval_ns_ >= period_ns / 2) {
    return true;
  }
  backlog_until_ns_ = frame.now_ns + margin_ns;
  return true;
}

}  // namespace aortc
