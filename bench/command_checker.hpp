// Verifies every command that the bench's mirror receives, and notes when it arrived. The results are in
// shared memory, since the mirror may be a forked process.
#pragma once

#include <atomic>

#include "bench/reference.hpp"
#include "bench/shared_array.hpp"
#include "formats/message.hpp"

namespace aortc::bench {

// Only the last command's values are kept.
class CommandChecker {
 public:
  struct Entry {
    uint64_t frame = 0;
    uint64_t swaps = 0;      // its generation
    int64_t arrived_ns = 0;  // 0 if it was overwritten before the mirror read it
  };

  // Without a reference every command must be 0.
  CommandChecker(const Reference* reference, size_t actuators, uint64_t frames)
      : reference_(reference),
        previous_(actuators),
        entries_(frames),
        sent_ns_(frames),
        sending_took_ns_(frames) {}

  // Only one thread may call these four. None of them allocates.
  void note_sending(uint64_t frame, int64_t now_ns) noexcept { sent_ns_[frame] = now_ns; }
  void note_sent(uint64_t frame, int64_t now_ns) noexcept {
    sending_took_ns_[frame] = now_ns - sent_ns_[frame];
  }
  void enter(const MessageHeader& header, std::span<const float> command, int64_t arrived_ns) noexcept;
  void enter_overwritten(const MessageHeader& header) noexcept;

  // Any thread may call these two.
  size_t count() const noexcept { return tally_->count.load(std::memory_order_acquire); }
  bool complete() const noexcept;

  // Call the rest only after the last command has been entered.
  std::span<Entry> entries() noexcept { return entries_.first(count()); }
  // Returns when the cameras began to send the frame's last slice, or 0 if that was not noted.
  int64_t sent_ns(uint64_t frame) const noexcept { return sent_ns_[frame]; }
  int64_t sending_took_ns(uint64_t frame) const noexcept { return sending_took_ns_[frame]; }
  double error() const noexcept { return tally_->error; }
  uint64_t verified() const noexcept { return tally_->verified; }
  uint64_t wrong() const noexcept { return tally_->wrong; }

 private:
  struct Tally {
    std::atomic<size_t> count;  // its release publishes the entries
    double error;
    uint64_t verified, wrong;
  };

  bool follows(const MessageHeader& header) const noexcept;
  void append(const MessageHeader& header, int64_t arrived_ns) noexcept;
  void verify(const MessageHeader& header, std::span<const float> command) noexcept;

  const Reference* reference_;
  std::vector<float> previous_;
  bool previous_known_ = true;
  SharedArray<Entry> entries_;
  SharedArray<int64_t> sent_ns_, sending_took_ns_;
  Shared<Tally> tally_;
};

}  // namespace aortc::bench
