// Rank 0's end of the frames' exchange with one other rank. It belongs to the loop thread, and allocates only
// when constructed.
#pragma once

#include <optional>

#include "ranks/exchange/frame_messages.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {

// The rank may have only one part on its way. So no backlog can form, and after a slow frame all ranks begin
// the next together.
class PartReceiver {
 public:
  struct Sizes {
    size_t rows = 0, feedback = 0, details_bytes = 0;
  };

  PartReceiver(World& world, size_t rank, const Sizes& sizes);

  // Returns the newest part if it is of the present epoch and not yet used, and else null.
  const PartHead* poll_part() noexcept;
  // The rank may send another part. This one stays until then.
  void allow_next() noexcept;
  // These four are of the part that poll_part() gave last.
  uint64_t part_number() const noexcept { return counts_.parts; }
  const PartHead& head() const noexcept { return head_; }
  std::span<const float> products() const noexcept { return slots_[newest_].part.values(); }
  // Empty until they have come.
  std::span<const std::byte> poll_details() noexcept;
  void note_used() noexcept;

  // Each of these takes effect with the next send_turn().
  void note_adoption() noexcept {
    ++turn_.epoch.generation;
    is_turn_due_ = true;
  }
  void note_feedback() noexcept {
    ++turn_.epoch.feedback;
    is_turn_due_ = true;
  }
  void want_pixels(uint32_t sensors) noexcept;
  // Tells the rank of whatever has changed, unless the last turn is still on its way.
  void send_turn(std::span<const float> feedback) noexcept;
  // Whether the rank waits for something that only further calls will bring it.
  bool is_busy() const noexcept { return is_turn_due_ || turn_transfer_.is_pending(); }

  // Each heartbeat is returned once, and is valid until the next call.
  const Heartbeat* poll_heartbeat() noexcept;

  uint64_t turns_sent() const noexcept { return counts_.turns; }
  // Takes and drops messages. Once the rank has said how many it `sent`, returns true if they have all come,
  // and this may be destroyed.
  bool drain(const std::optional<MessageCounts>& sent) noexcept;

 private:
  struct Slot {
    HeadedValues<PartHead> part;
    std::vector<std::byte> details;
    Transfer part_transfer, details_transfer;
    bool owes_details = false;  // they have not been asked for yet
  };

  Slot& spare() noexcept { return slots_[1 - newest_]; }
  bool has_details(Slot& slot) noexcept;
  void note_clock(int64_t sent_ns) noexcept;

  World& world_;
  const size_t rank_;
  const bool shares_clock_;
  std::array<Slot, 2> slots_;
  size_t newest_ = 0;
  PartHead head_;
  bool has_part_ = false, is_next_allowed_ = true;

  Turn turn_;
  bool is_turn_due_ = true;
  HeadedValues<Turn> outgoing_;
  uint64_t feedback_sent_ = 0;
  Heartbeat heartbeat_;
  Transfer turn_transfer_, heartbeat_transfer_;
  MessageCounts counts_;

  // What to add to a time on the rank's clock. On another node it includes the shortest transit.
  int64_t clock_offset_ns_ = 0;
  std::optional<int64_t> clock_noted_ns_;
};

}  // namespace aortc::ranks
