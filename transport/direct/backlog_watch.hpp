// Detects that frames have queued up behind a direct source, so that the loop can skip to the newest.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "base/clock.hpp"

namespace aortc::direct {

// Recognises an old message by comparing its transit time with the shortest one seen, so the offset of the
// camera's clock does not matter.
class TransitTime {
 public:
  void note(int64_t time_ns, int64_t seen_ns) noexcept {
    last_ns_ = time_ns > 0 ? seen_ns - time_ns : 0;
    const int64_t drift_ns = (seen_ns - std::exchange(seen_ns_, seen_ns)) / kNsPerNsOfDrift;
    usual_ns_ = shortest_ns_ + drift_ns;
    shortest_ns_ = std::min(usual_ns_, last_ns_);
    stamped_ = time_ns > 0;
  }
  // Makes the last transit time the baseline, since a clock may have been set after the shortest was seen.
  void take_as_fresh() noexcept { shortest_ns_ = last_ns_; }
  // How much less time the last frame took than that of `earlier`. Empty if no frame has come since.
  std::optional<int64_t> gain_ns_on(const TransitTime& earlier) const noexcept {
    return seen_ns_ != earlier.seen_ns_ ? std::optional(earlier.last_ns_ - last_ns_) : std::nullopt;
  }
  bool longer_than_usual_by(int64_t margin_ns) const noexcept {
    return stamped_ && last_ns_ > shortest_ns_ + margin_ns;
  }
  // Stamps that run ahead of real time, as a simulator's may, set a record with every message and prove
  // nothing.
  bool usual_within(int64_t margin_ns) const noexcept {
    return stamped_ && last_ns_ + margin_ns > usual_ns_ && last_ns_ < usual_ns_ + margin_ns;
  }

 private:
  int64_t last_ns_ = 0, shortest_ns_ = 0, seen_ns_ = 0;
  int64_t usual_ns_ = 0;  // the shortest before the last
  bool stamped_ = false;
};

// Adds up how long the loop waited for the slices of a frame. A camera may pause only between its slices, and
// begin a frame while the loop still computes the last.
class SliceWaits {
 public:
  void note_idle() noexcept { found_nothing_ = true; }
  // There was a wait only if the loop came back from its work on the last slice to an empty socket.
  void note_read(int64_t now_ns) noexcept {
    const auto since_ns = std::exchange(empty_since_ns_, std::nullopt);
    if (std::exchange(found_nothing_, false) && since_ns) wait_ns_ = now_ns - *since_ns;
  }
  // A wait counts only if a single slice ended it, since a camera with a backlog sends more at once.
  void note_message(bool ends_frame, bool emptied_socket, int64_t now_ns) noexcept {
    if (const int64_t wait_ns = std::exchange(wait_ns_, 0); emptied_socket) this_frame_ns_ += wait_ns;
    if (ends_frame) {
      last_frame_ns_ = std::exchange(this_frame_ns_, 0);
      interval_ns_ = now_ns - std::exchange(frame_ended_ns_, now_ns);
    } else if (emptied_socket) {
      empty_since_ns_ = now_ns;
    }
  }
  // Whether the waits took a good part of the last frame. A short one may only mean that the camera woke
  // late.
  bool set_the_pace(int64_t period_ns) const noexcept {
    return last_frame_ns_ >= std::max(period_ns, interval_ns_) / 4;
  }

 private:
  std::optional<int64_t> empty_since_ns_;
  bool found_nothing_ = false;
  int64_t wait_ns_ = 0, this_frame_ns_ = 0, last_frame_ns_ = 0;
  int64_t frame_ended_ns_ = 0, interval_ns_ = 0;
};

// Once a socket is full, the backlog grows at the camera, and the newest frame that the loop can see is an
// old one. A loop that is never idle should therefore discard frames until it has caught up.
class BacklogWatch {
 public:
  struct Message {
    uint64_t frame = 0;
    int64_t time_ns = 0;  // the camera's, or 0
    int64_t seen_ns = 0;
    bool ends_frame = true;
    bool emptied_socket = false;
  };

  // Call this when the loop has polled between two messages and found nothing.
  void note_idle() noexcept {
    was_idle_ |= !mid_frame_;
    slice_waits_.note_idle();
  }

  // `never_full_bytes` can wait in the socket without holding the camera up.
  void note_read(size_t bytes, bool drained, size_t never_full_bytes, int64_t now_ns) noexcept {
    queued_bytes_ += bytes;
    was_full_ |= queued_bytes_ > never_full_bytes;
    if (drained) queued_bytes_ = 0;
    if (bytes > 0) slice_waits_.note_read(now_ns);
  }

  void note_message(const Message& message, int64_t now_ns) noexcept {
    mid_frame_ = !message.ends_frame;
    found_newer_ = true;
    slice_waits_.note_message(message.ends_frame, message.emptied_socket, now_ns);
    if (!message.ends_frame) return;
    const bool goes_by_counter = message.time_ns <= 0 && slice_waits_.set_the_pace(period_ns_);
    transit_.note(goes_by_counter ? nominal_time_ns(message.frame) : message.time_ns, message.seen_ns);
  }

  // Whether the last message was a slice that left its frame unfinished.
  bool mid_frame() const noexcept { return mid_frame_; }

  // Whether to wait for a newer frame. It is asked for each frame, and again after each yes. `last_read_ns`
  // changes whenever bytes come.
  bool worth_waiting(int64_t now_ns, int64_t last_read_ns, bool mid_message, int64_t period_ns) noexcept {
    period_ns_ = period_ns;
    // A camera whose stamp is fresh has no backlog. Nor has one that sets the pace of its slices, unless its
    // stamps are old: it may then only be slow to refill the socket.
    const bool paced = slice_waits_.set_the_pace(period_ns);
    const bool fresh = transit_.usual_within(period_ns);
    if (!end_ns_) {
      const bool doubts_pace = is_old(period_ns) && now_ns >= stamps_ignored_until_ns_;
      if (!may_be_behind(paced && !doubts_pace) || fresh) return false;
      begin_wait(now_ns);
      found_newer_ = false;
    }
    if (std::exchange(last_read_ns_, last_read_ns) != last_read_ns) quiet_since_ns_ = now_ns;
    // A pause ends the wait: a camera that is up to date pauses between frames however fast it is, and so
    // does one that is descheduled.
    const int64_t pause_ns = mid_message ? kPauseNs : std::min(period_ns / 4, kPauseNs);
    const bool old = is_old(period_ns);
    if (now_ns < *end_ns_ && (old || (!paced && !fresh && now_ns - quiet_since_ns_ < pause_ns))) return true;
    // A camera that only trickles may gain less in one wait than a frame's computation would lose again.
    if (paced && old && judge_gain(now_ns)) {
      begin_wait(now_ns);
      return true;
    }
    if ((!found_newer_ || paced) && !old) busy_frames_ = 0;
    was_idle_ = was_full_ = false;
    end_ns_.reset();
    return false;
  }

 private:
  // Several frames are required, so that one late frame or one needless wait does not cause another wait.
  static constexpr int64_t kFramesInARow = 4;
  static constexpr int64_t kPauseNs = kMillisecondNs;
  static constexpr int64_t kLongestCatchUpNs = 10 * kMillisecondNs;
  static constexpr int64_t kLeastGainNs = kLongestCatchUpNs / 100, kLongestIgnoredNs = 60 * kSecondNs;

  // Stands in for a missing stamp. It lies ahead of the steady clock, as a real one does.
  int64_t nominal_time_ns(uint64_t frame) const noexcept {
    constexpr uint64_t kEpochNs = uint64_t{1} << 60;
    return static_cast<int64_t>(kEpochNs + frame * static_cast<uint64_t>(period_ns_) % kEpochNs);
  }

  void begin_wait(int64_t now_ns) noexcept {
    transit_before_wait_ = transit_;
    end_ns_ = now_ns + kLongestCatchUpNs;
  }

  bool is_old(int64_t period_ns) const noexcept {
    return transit_.longer_than_usual_by(2 * period_ns + kPauseNs);
  }

  // Returns whether discarding frames has shortened the backlog. If it has not, a clock was set or the stamps
  // run slow, and they are ignored for twice as long each time.
  bool judge_gain(int64_t now_ns) noexcept {
    const std::optional<int64_t> gain_ns = transit_.gain_ns_on(transit_before_wait_);
    if (!gain_ns) return false;
    if (*gain_ns >= kLeastGainNs) {
      stamps_ignored_for_ns_ = kLongestCatchUpNs;
      return true;
    }
    transit_.take_as_fresh();
    stamps_ignored_for_ns_ = std::min(2 * stamps_ignored_for_ns_, kLongestIgnoredNs);
    stamps_ignored_until_ns_ = now_ns + stamps_ignored_for_ns_;
    return false;
  }

  bool may_be_behind(bool paced) noexcept {
    const bool was_idle = std::exchange(was_idle_, false);
    busy_frames_ = was_idle || paced ? 0 : busy_frames_ + 1;
    idle_frames_ = was_idle ? idle_frames_ + 1 : 0;
    if (idle_frames_ >= kFramesInARow) transit_.take_as_fresh();
    return std::exchange(was_full_, false) && busy_frames_ >= kFramesInARow;
  }

  TransitTime transit_, transit_before_wait_;
  SliceWaits slice_waits_;
  bool mid_frame_ = false;
  bool was_idle_ = false, was_full_ = false;  // since the last frame
  bool found_newer_ = false;                  // since the wait began
  int64_t busy_frames_ = 0, idle_frames_ = 0;
  size_t queued_bytes_ = 0;  // read since the socket was last empty
  std::optional<int64_t> end_ns_;
  int64_t stamps_ignored_for_ns_ = kLongestCatchUpNs, stamps_ignored_until_ns_ = 0;
  int64_t period_ns_ = 0;
  int64_t last_read_ns_ = 0, quiet_since_ns_ = 0;
};

}  // namespace aortc::direct
