// Says when a loop that sleeps between frames should be awake for the next one. Waking an idle core takes
// longer than a small frame does, so the loop wakes by a timer just before a steady camera's frame is due.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/clock.hpp"

namespace aortc {

class FrameForecast {
 public:
  // Call it for each frame, with the time at which it was whole.
  void note_frame(int64_t seen_ns) noexcept {
    const int64_t interval_ns = seen_ns - std::exchange(last_seen_ns_, seen_ns);
    // The estimate is a running median, so a late or lost frame hardly moves it.
    const bool on_time = std::abs(interval_ns - period_ns_) <= period_ns_ / 4;
    trust_ = std::clamp(trust_ + (on_time ? 1 : -1), 0, kMostTrust);
    period_ns_ =
        trust_ == 0 ? interval_ns : period_ns_ + (interval_ns > period_ns_ ? 1 : -1) * (period_ns_ / 512);
    polled_ns_ = 0;
  }

  // Call it after each turn that found nothing. Returns how long the loop may sleep, up to `longest_ns`.
  int64_t sleep_ns(int64_t now_ns, int64_t longest_ns) noexcept {
    // A thread that polls on a shared core loses whole time slices, whereas one that sleeps is woken at once.
    if (polled_ns_ != 0 && now_ns - polled_ns_ > kLongestTurnNs) resting_until_ns_ = now_ns + kRestNs;
    polled_ns_ = 0;
    const int64_t due_in_ns = last_seen_ns_ + period_ns_ - now_ns;
    const bool overdue = -due_in_ns > std::min(period_ns_ / 4, kLongestLagNs);
    if (trust_ < kLeastTrust || now_ns < resting_until_ns_ || overdue) return longest_ns;
    const int64_t idle_ns = due_in_ns - std::min(period_ns_ / 2, kLongestLeadNs);
    if (idle_ns > 0) return std::min(idle_ns, longest_ns);
    polled_ns_ = now_ns;
    return 0;
  }

 private:
  static constexpr int kLeastTrust = 8, kMostTrust = 16;
  // The lead covers the timer's own wake-up, and a large frame's passage through a socket.
  static constexpr int64_t kLongestLeadNs = 400'000, kLongestLagNs = 200'000;
  static constexpr int64_t kLongestTurnNs = kMillisecondNs, kRestNs = 100 * kMillisecondNs;

  int64_t last_seen_ns_ = 0, period_ns_ = 0;
  int trust_ = 0;          // rises with each frame that is on time, and falls with each other one
  int64_t polled_ns_ = 0;  // of the last turn, if the loop has stayed awake since
  int64_t resting_until_ns_ = 0;
};

}  // namespace aortc
