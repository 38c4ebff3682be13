#include "bench/command_checker.hpp"

#include <algorithm>
#include <utility>

namespace aortc::bench {

void CommandChecker::enter(const MessageHeader& header, std::span<const float> command,
                           int64_t arrived_ns) noexcept {
  if ((header.flags & kFlagOwnClock) != 0) return;
  if (!follows(header) || command.size() != previous_.size()) {
    ++tally_->wrong;
    return;
  }
  if (std::exchange(previous_known_, true)) verify(header, command);
  copy_values(command, previous_.data());
  append(header, arrived_ns);
}

void CommandChecker::enter_overwritten(const MessageHeader& header) noexcept {
  previous_known_ = false;
  if (follows(header)) return append(header, 0);
  ++tally_->wrong;
}

bool CommandChecker::complete() const noexcept {
  const size_t entered = count();
  return entered > 0 && entries_[entered - 1].frame + 1 == entries_.size();
}

bool CommandChecker::follows(const MessageHeader& header) const noexcept {
  return header.frame < entries_.size() && (count() == 0 || header.frame > entries_[count() - 1].frame);
}

void CommandChecker::append(const MessageHeader& header, int64_t arrived_ns) noexcept {
  entries_[count()] = {header.frame, header.generation, arrived_ns};
  tally_->count.store(count() + 1, std::memory_order_release);
}

void CommandChecker::verify(const MessageHeader& header, std::span<const float> command) noexcept {
  ++tally_->verified;
  if (reference_ == nullptr) {
    if (std::ranges::any_of(command, [](float value) { return value != 0; })) ++tally_->wrong;
    return;
  }
  const double error = reference_->error_of(previous_, command, header.frame, header.generation);
  tally_->error = std::max(tally_->error, error);
  if (error > kTolerance) ++tally_->wrong;
}

}  // namespace aortc::bench
