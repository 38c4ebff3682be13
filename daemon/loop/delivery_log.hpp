// A ring of the commands sent to one peer, which tracks those that are confirmed: by the peer's reports or,
// if it sends none, by a drained link. It is for the loop thread.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "config/schema.hpp"
#include "formats/message.hpp"

namespace aortc {

// A move is a command that differs from the one before.
class DeliveryLog {
  struct Entry {
    uint64_t sequence = 0;
    int64_t time_ns = 0, sent_ns = 0;
    uint64_t moves = 0;  // so far, with this one
  };

 public:
  static constexpr size_t kEntryBytes = kMaxCommandsAhead * sizeof(Entry);

  void note_sent(const MessageHeader& header, bool moved, int64_t now_ns) noexcept {
    moves_ += moved ? 1 : 0;
    still_commands_ = moved ? 0 : still_commands_ + 1;
    entry(sent_++) = {header.sequence, header.time_ns, now_ns, moves_};
    last_sequence_ = header.sequence;
  }

  void confirm_all() noexcept {
    confirmed_ = sent_;
    confirmed_moves_ = moves_;
  }

  // Withdraws all confirmations, for when a peer that was taken to be silent turns out to send reports.
  void confirm_none() noexcept { confirmed_ = confirmed_moves_ = 0; }

  // Confirms that command and all before it. Returns its frame's time_ns, if it was unconfirmed.
  std::optional<int64_t> confirm(uint64_t sequence) noexcept {
    std::optional<int64_t> time_ns;
    for (uint64_t at = oldest_kept(); at < sent_ && entry(at).sequence <= sequence; ++at) {
      confirmed_ = at + 1;
      confirmed_moves_ = entry(at).moves;
      if (entry(at).sequence == sequence) time_ns = entry(at).time_ns;
    }
    return time_ns;
  }

  uint64_t sent() const noexcept { return sent_; }
  uint64_t last_sequence() const noexcept { return last_sequence_; }
  uint64_t unconfirmed() const noexcept { return sent_ - confirmed_; }
  uint64_t moves() const noexcept { return moves_; }
  uint64_t unconfirmed_moves() const noexcept { return moves_ - confirmed_moves_; }
  // The number of confirmed repeats of the last command.
  uint64_t confirmed_still_commands() const noexcept {
    return still_commands_ - std::min(still_commands_, unconfirmed());
  }
  // When the oldest unconfirmed command left. There must be one.
  int64_t oldest_sent_ns() const noexcept { return entries_[oldest_kept() % entries_.size()].sent_ns; }

  void clear() noexcept {
    sent_ = confirmed_ = moves_ = confirmed_moves_ = still_commands_ = last_sequence_ = 0;
  }

 private:
  Entry& entry(uint64_t number) noexcept { return entries_[number % entries_.size()]; }
  uint64_t oldest_kept() const noexcept { return sent_ - std::min<uint64_t>(unconfirmed(), entries_.size()); }

  uint64_t sent_ = 0, confirmed_ = 0, moves_ = 0, confirmed_moves_ = 0, still_commands_ = 0,
           last_sequence_ = 0;
  std::array<Entry, kMaxCommandsAhead> entries_;
};

}  // namespace aortc
