// Reassembles a direct source's messages on the loop thread, in the engine's own buffer where that is safe.
#pragma once

#include "transport/common/source_and_sink.hpp"
#include "transport/direct/zmtp_session.hpp"

namespace aortc::direct {

// Joins the parts that a source's peers send into deliveries, and decides where their values go. It knows no
// socket.
//
// Values go into the offered buffer only if they are the last part of a message that fits it exactly, and
// cover no row of a frame that is being gathered. One message at a time lies there unfinished, and it moves
// to its peer's own buffer before anybody else could write there, or when the offer ends.
class Assembler {
 public:
  enum class Progress { needs_bytes, broken, delivered };

  Assembler(bool header, size_t peers, size_t largest_part_bytes);

  // These implement Source::prepare and Source::keep.
  void offer(std::span<std::byte> frame_buffer) noexcept;
  void keep() noexcept;

  // Consumes the peer's inbox. When it delivers, it sets every field of `delivery` but the time.
  Progress advance(size_t peer, ZmtpSession& session, Delivery& delivery) noexcept;
  // After `needs_bytes`, this is where the peer's next bytes belong. Bytes that do not fit go to the inbox.
  std::span<std::byte> destination(size_t peer) const noexcept;
  void filled(size_t peer, size_t bytes) noexcept { messages_[peer].filled_bytes += bytes; }
  // Drops the unfinished message of a peer that has gone.
  void forget(size_t peer) noexcept;

 private:
  // The piece of a message that comes next. The rest of a garbled message is surplus, and is discarded.
  enum class Stage { first_part, header, values_part, values, surplus_part, surplus };

  // Where a message's values lie in their frame.
  struct Extent {
    size_t first_byte = 0, end_byte = 0, frame_bytes = 0;
  };

  struct Message {
    Stage stage = Stage::first_part;
    MessageHeader header;
    std::optional<Extent> extent;
    std::span<std::byte> values;
    size_t filled_bytes = 0;
  };

  void begin_part(size_t peer, const ZmtpSession& session) noexcept;
  void begin_values(size_t peer, const ZmtpSession& session) noexcept;
  std::optional<Extent> extent_of(const MessageHeader& header, size_t values_bytes) const noexcept;
  Progress deliver(size_t peer, Delivery& delivery) noexcept;
  void move_out_of_offer() noexcept;

  const bool header_;
  std::vector<Message> messages_;
  // Each peer has a buffer of the largest size, since pages that are never written take no memory.
  std::vector<std::unique_ptr<std::byte[]>> own_buffers_;
  std::unique_ptr<std::byte[]> kept_buffer_;
  std::optional<size_t> last_delivered_;

  std::span<std::byte> offered_;
  std::optional<size_t> peer_in_offer_;  // whose unfinished message lies in `offered_`
  size_t gathered_bytes_ = 0;            // at least what the loop holds of a sliced frame
};

}  // namespace aortc::direct
