// On rank 0 of several, matches the other ranks' parts to the set of frames that its own Gatherer has, and
// follows their heartbeats. It is for the loop thread.
#pragma once

#include "daemon/loop/gatherer.hpp"
#include "daemon/loop/rank_watch.hpp"

namespace aortc {

class PartGatherer {
 public:
  PartGatherer(size_t ranks, Gatherer& gatherer, LoopReport& report, int64_t timeout_ns);

  // Takes the place of Gatherer::poll(). It returns a set only once every rank's part of it is there.
  std::optional<Arrival> poll(const Parameters& parameters, FrameInput engine, RankParts& parts) noexcept;
  // Call it once the frame has been computed.
  void note_processed(RankParts& parts) noexcept;
  // Call it when the engine goes away.
  void forget() noexcept;

  // Since when rank 0 has been waiting for a part, if it is.
  std::optional<int64_t> waiting_since_ns() const noexcept {
    return held_ ? std::optional(own_ready_ns_) : std::nullopt;
  }
  // When rank 0 had its own frames of the last set.
  int64_t own_seen_ns() const noexcept { return own_seen_ns_; }
  void note_stopping(RankParts& parts) noexcept { watch_.note_stopping(parts); }
  // Whether a rank waits for a turn that is not through yet.
  bool is_sending() const noexcept { return is_sending_; }
  bool has_lost_engine() const noexcept { return has_lost_engine_ || watch_.has_failed(); }
  bool is_asked_to_stop() const noexcept { return watch_.is_asked_to_stop(); }

 private:
  enum class Match { none, same, next, other };

  struct Rank {
    FramePace pace;
    CounterPairing pairing;
    int64_t noted_sent_ns = 0;  // of the part that the pace has seen last
    int64_t next_event_ns = 0;
    int64_t latency_ns = 0;   // of its part of the last frame, which is told once the command has left
    bool is_missing = false;  // from the held set
  };

  void hold_newest_set(const Parameters& parameters, FrameInput engine, RankParts& parts) noexcept;
  void give_up_held_set() noexcept;
  // Returns whether every rank's part of the held set is there.
  bool look_for_parts(const Parameters& parameters, RankParts& parts) noexcept;
  Match match_of(size_t rank, const ranks::PartStamp& stamp, const Parameters& parameters,
                 const ranks::RankPlan& plan) noexcept;
  void ask_for_pixels(RankParts& parts) noexcept;
  void note_part(size_t rank, int64_t seen_ns, int64_t ready_ns, const Parameters& parameters) noexcept;

  Gatherer& gatherer_;
  LoopReport& report_;
  RankWatch watch_;
  std::vector<Rank> ranks_;
  std::optional<Arrival> held_;  // the set of which rank 0 has computed its own part
  int64_t own_seen_ns_ = 0, own_ready_ns_ = 0, last_ready_ns_ = 0;
  int64_t grace_until_ns_ = 0;  // no newer frame takes the held set's place before this
  bool has_lost_engine_ = false, is_sending_ = false, has_unused_part_ = false;
};

}  // namespace aortc
