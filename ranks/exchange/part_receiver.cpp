#include "ranks/exchange/part_receiver.hpp"

#include <utility>

#include "base/array.hpp"

namespace aortc::ranks {

PartReceiver::PartReceiver(World& world, size_t rank, const Sizes& sizes)
    : world_(world),
      rank_(rank),
      shares_clock_(world.hosts()[rank] == world.hosts()[0]),
      slots_{Slot{HeadedValues<PartHead>(sizes.rows), std::vector<std::byte>(sizes.details_bytes)},
             Slot{HeadedValues<PartHead>(sizes.rows), std::vector<std::byte>(sizes.details_bytes)}},
      outgoing_(sizes.feedback) {}

const PartHead* PartReceiver::poll_part() noexcept {
  if (spare().part_transfer.is_pending() && world_.poll(spare().part_transfer)) {
    newest_ = 1 - newest_;
    ++counts_.parts;
    has_part_ = true;
    slots_[newest_].owes_details = !slots_[newest_].details.empty();
    head_ = slots_[newest_].part.head();
    note_clock(head_.stamp.sent_ns);
    head_.stamp.seen_ns += clock_offset_ns_;
    head_.stamp.sent_ns += clock_offset_ns_;
  }
  if (has_part_ && head_.epoch != turn_.epoch) {
    has_part_ = false;
    allow_next();
  }
  return has_part_ ? &head_ : nullptr;
}

void PartReceiver::allow_next() noexcept {
  if (turn_.parts_allowed > counts_.parts) return;
  is_next_allowed_ = is_turn_due_ = true;
}

std::span<const std::byte> PartReceiver::poll_details() noexcept {
  Slot& slot = slots_[newest_];
  return has_details(slot) ? slot.details : std::span<const std::byte>();
}

// They are asked for only now, or MPI would copy them while the command waits for the parts.
bool PartReceiver::has_details(Slot& slot) noexcept {
  if (std::exchange(slot.owes_details, false))
    world_.receive(slot.details_transfer, rank_, Channel::details, slot.details);
  return world_.poll(slot.details_transfer);
}

void PartReceiver::note_used() noexcept {
  has_part_ = false;
  turn_.last_part_used = counts_.parts;
  is_turn_due_ = true;
  allow_next();
}

void PartReceiver::want_pixels(uint32_t sensors) noexcept {
  if (std::exchange(turn_.pixels_wanted, sensors) != sensors) is_turn_due_ = true;
}

void PartReceiver::send_turn(std::span<const float> feedback) noexcept {
  if (!world_.poll(turn_transfer_) || !is_turn_due_) return;
  if (is_next_allowed_) {
    if (!has_details(slots_[newest_])) return;
    world_.receive(spare().part_transfer, rank_, Channel::parts, spare().part.bytes());
    ++turn_.parts_allowed;
    is_next_allowed_ = false;
  }
  outgoing_.set_head(turn_);
  auto bytes = outgoing_.bytes();
  if (std::exchange(feedback_sent_, turn_.epoch.feedback) != turn_.epoch.feedback) {
    copy_values(feedback, outgoing_.values().data());
  } else {
    bytes = bytes.first(sizeof turn_);
  }
  world_.send(turn_transfer_, rank_, Channel::turns, bytes);
  ++counts_.turns;
  is_turn_due_ = false;
  world_.poll(turn_transfer_);
}

const Heartbeat* PartReceiver::poll_heartbeat() noexcept {
  if (!heartbeat_transfer_.is_pending())
    world_.receive(heartbeat_transfer_, rank_, Channel::heartbeats,
                   std::as_writable_bytes(std::span(&heartbeat_, 1)));
  if (!world_.poll(heartbeat_transfer_)) return nullptr;
  ++counts_.heartbeats;
  note_clock(heartbeat_.sent_ns);
  return &heartbeat_;
}

// The offset falls at once, and rises no faster than clocks drift.
void PartReceiver::note_clock(int64_t sent_ns) noexcept {
  if (shares_clock_) return;
  const int64_t now_ns = steady_ns();
  const auto before_ns = std::exchange(clock_noted_ns_, now_ns);
  const int64_t most_ns = before_ns ? clock_offset_ns_ + (now_ns - *before_ns) / kNsPerNsOfDrift : INT64_MAX;
  clock_offset_ns_ = std::min(now_ns - sent_ns, most_ns);
}

bool PartReceiver::drain(const std::optional<MessageCounts>& sent) noexcept {
  poll_part();
  while (poll_heartbeat() != nullptr) {
  }
  const bool is_through = has_details(slots_[newest_]) && world_.poll(turn_transfer_);
  if (!sent || !is_through || counts_.parts < sent->parts || counts_.heartbeats < sent->heartbeats)
    return false;
  world_.cancel(spare().part_transfer);
  world_.cancel(heartbeat_transfer_);
  return true;
}

}  // namespace aortc::ranks
