// The end of the frames' exchange on any rank but 0: it follows rank 0's turns, runs the engine and sends its
// parts. It belongs to the thread of the frames, and allocates only when constructed.
#pragma once

#include <atomic>

#include "pipeline/engine/engine.hpp"
#include "ranks/exchange/frame_messages.hpp"
#include "ranks/world/world.hpp"

namespace aortc::ranks {

// What the thread of the orders shares with that of the frames.
struct Adoptions {
  // Its release publishes the staged engine and `staged`.
  std::atomic<uint64_t> staged_generation{0};
  const Parameters* staged = nullptr;
  // The generation that rank 0 has adopted, in case no turn says so.
  std::atomic<uint64_t> due_generation{0};
  // Its release lets go of the parameters before.
  std::atomic<uint64_t> active_generation{0};
};

class PartSender {
 public:
  // The engine is null on an idle rank. `sends_details` is false where rank 0 has the slopes itself.
  PartSender(World& world, const Parameters& parameters, FrameEngine* engine, Adoptions& adoptions,
             bool sends_details);

  const Parameters& parameters() const noexcept { return *parameters_; }
  FrameEngine* engine() const noexcept { return engine_; }

  // Takes rank 0's turns, and advances what is being sent.
  void serve() noexcept;
  // Whether rank 0 has used the last part, and this has not been asked since.
  bool take_used() noexcept;
  // Whether the last part was computed with parameters or feedback that have since changed.
  bool is_outdated() const noexcept { return sent_epoch_ != epoch_; }
  bool may_send() const noexcept;
  // Whether a part or its details are still on their way, for which serve() must be called.
  bool is_sending() const noexcept { return part_transfer_.is_pending() || details_transfer_.is_pending(); }
  // Computes the frames in the engine's buffers. False if the engine did not answer.
  [[nodiscard]] bool send_part(PartStamp stamp, int64_t deadline_ns) noexcept;

  // Whether send_heartbeat() may be called.
  bool is_heartbeat_due(int64_t now_ns) noexcept;
  void send_heartbeat(const Heartbeat& heartbeat) noexcept;

  const MessageCounts& counts() const noexcept { return counts_; }
  // Returns true once it has taken so many turns and sent all, and may be destroyed.
  bool drain(uint64_t turns) noexcept;

 private:
  void adopt(uint64_t generation) noexcept;
  void send_details(uint32_t pixels) noexcept;

  World& world_;
  const Parameters* parameters_;
  FrameEngine* const engine_;
  Adoptions& adoptions_;

  HeadedValues<Turn> incoming_;
  HeadedValues<PartHead> part_;
  std::vector<std::byte> details_;
  Heartbeat heartbeat_;
  Transfer turn_transfer_, part_transfer_, details_transfer_, heartbeat_transfer_;

  Turn turn_;
  Epoch epoch_, sent_epoch_;
  MessageCounts counts_;
  uint64_t last_use_told_ = 0;
  int64_t next_heartbeat_ns_ = 0;
};

}  // namespace aortc::ranks
