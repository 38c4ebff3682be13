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
  // Whether a rank waits for a turn that is not through yet.
  bool is_sending() const noexcept { return is_sending_; }
  bool has_lost_engine() const noexcept { return has_lost_engine_ || watch_.has_failed(); }
  bool is_asked_to_stop() const noexcept { return watch_.is_asked_to_stop(); }

 private:
  struct Rank {
    FramePace pace;
    CounterPairing pairing;
    int64_t noted_sent_ns = 0;  // of the part that the pace has seen last
    bool is_missing = false;    // from the held set
  };

  void hold_newest_set(const Parameters& parameters, FrameInput engine, RankParts& parts) noexcept;
  void give_up_held_set() noexcept;
  bool has_matching_part(size_t rank, const Parameters& parameters, RankParts& parts) noexcept;
  void ask_for_pixels(RankParts& parts) noexcept;
  void note_latency(size_t rank, int64_t latency_ns, const Parameters& parameters) noexcept;

  Gatherer& gatherer_;
  LoopReport& report_;
  RankWatch watch_;
  std::vector<Rank> ranks_;
  std::optional<Arrival> held_;  // the set of which rank 0 has computed its own part
  int64_t own_ready_ns_ = 0, last_ready_ns_ = 0, next_event_ns_ = 0;
  bool has_lost_engine_ = false, is_sending_ = false;
};

}  // namespace aortc
