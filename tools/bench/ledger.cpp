#include "tools/bench/ledger.hpp"

#include <algorithm>

namespace aortc::bench {

void Ledger::enter(const MessageHeader& header, std::span<const float> command, int64_t arrived_ns) noexcept {
  if (!first_generation_) first_generation_ = header.generation;
  if ((header.flags & kFlagOwnClock) != 0) return;
  const size_t at = count();
  const bool in_order = at == 0 || header.frame > entries_[at - 1].frame;
  if (!in_order || header.frame >= entries_.size() || command.size() != previous_.size()) {
    ++wrong_;
    return;
  }

  const uint64_t swaps = header.generation - *first_generation_;
  const double error = reference_.error_of(previous_, command, header.frame, swaps);
  error_ = std::max(error_, error);
  if (error > kTolerance) ++wrong_;
  copy_values(command, previous_.data());
  entries_[at] = {header.frame, swaps, arrived_ns};
  count_.store(at + 1, std::memory_order_release);
}

bool Ledger::complete() const noexcept {
  const size_t entered = count();
  return entered > 0 && entries_[entered - 1].frame + 1 == entries_.size();
}

}  // namespace aortc::bench
