#pragma once

#include <atomic>
#include <optional>

#include "config/message.hpp"
#include "tools/bench/reference.hpp"

namespace aortc::bench {

// Verifies every command that the mirror gets, and notes when it came. It keeps only the last one's values.
class Ledger {
 public:
  struct Entry {
    uint64_t frame = 0;
    uint64_t swaps = 0;  // generations since the first
    int64_t arrived_ns = 0;
  };

  Ledger(const Reference& reference, size_t actuators, uint64_t frames)
      : reference_(reference), previous_(actuators), entries_(frames) {}

  // For one thread. Never allocates.
  void enter(const MessageHeader& header, std::span<const float> command, int64_t arrived_ns) noexcept;

  // For any thread.
  size_t count() const noexcept { return count_.load(std::memory_order_acquire); }
  bool complete() const noexcept;

  // Once the entering has ended.
  std::span<Entry> entries() noexcept { return std::span(entries_).first(count()); }
  double error() const noexcept { return error_; }
  uint64_t wrong() const noexcept { return wrong_; }

 private:
  const Reference& reference_;
  std::vector<float> previous_;
  std::vector<Entry> entries_;
  std::atomic<size_t> count_ = 0;  // its release publishes the entries
  std::optional<uint64_t> first_generation_;
  double error_ = 0;
  uint64_t wrong_ = 0;
};

}  // namespace aortc::bench
