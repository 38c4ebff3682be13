// Follows the other ranks' heartbeats on rank 0's loop thread: it finds a rank that has died or hung, and
// copies the counts and events of their cameras into the loop's report.
#pragma once

#include <vector>

#include "ranks/exchange/rank_parts.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

class RankWatch {
 public:
  RankWatch(size_t ranks, LoopReport& report, int64_t timeout_ns)
      : report_(report), timeout_ns_(timeout_ns), silences_ns_(ranks) {}

  // It does its work about once a millisecond.
  void tend(RankParts& parts, int64_t now_ns) noexcept;
  // mpirun stops rank 0 a second after another rank has died. That must not pass for a clean exit.
  void note_stopping(RankParts& parts) noexcept;
  // A new engine brings new heartbeats.
  void forget() noexcept { std::ranges::fill(silences_ns_, 0); }

  bool has_failed() const noexcept { return has_failed_; }
  bool is_asked_to_stop() const noexcept { return is_asked_to_stop_; }

 private:
  void listen(RankParts& parts, int64_t now_ns, int64_t longest_silence_ns) noexcept;
  void take(size_t rank, const ranks::Heartbeat& heartbeat, RankParts& parts) noexcept;

  LoopReport& report_;
  const int64_t timeout_ns_;
  std::vector<int64_t> silences_ns_;
  int64_t last_look_ns_ = 0;
  bool has_failed_ = false, is_asked_to_stop_ = false, is_stopping_ = false;
};

}  // namespace aortc
