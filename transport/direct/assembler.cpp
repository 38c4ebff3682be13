#include "transport/direct/assembler.hpp"

#include <cstring>
#include <utility>

#include "base/array.hpp"

namespace aortc::direct {

Assembler::Assembler(bool header, size_t peers, size_t largest_part_bytes)
    : header_(header),
      messages_(peers),
      own_buffers_(peers),
      kept_buffer_(std::make_unique_for_overwrite<std::byte[]>(largest_part_bytes)) {
  for (auto& buffer : own_buffers_) buffer = std::make_unique_for_overwrite<std::byte[]>(largest_part_bytes);
}

void Assembler::offer(std::span<std::byte> frame_buffer) noexcept {
  if (frame_buffer.data() != offered_.data() || frame_buffer.size() != offered_.size()) move_out_of_offer();
  offered_ = frame_buffer;
}

void Assembler::keep() noexcept {
  offer({});
  if (const auto peer = std::exchange(last_delivered_, std::nullopt)) own_buffers_[*peer].swap(kept_buffer_);
}

Assembler::Progress Assembler::advance(size_t peer, ZmtpSession& session, Delivery& delivery) noexcept {
  Message& message = messages_[peer];
  last_delivered_.reset();
  while (true) {
    const Bytes body = session.body_in_inbox();
    switch (message.stage) {
      case Stage::first_part:
      case Stage::values_part:
      case Stage::surplus_part: {
        const ZmtpSession::Event event = session.next();
        if (event == ZmtpSession::Event::needs_bytes) return Progress::needs_bytes;
        if (event == ZmtpSession::Event::broken) return Progress::broken;
        if (event == ZmtpSession::Event::part) begin_part(peer, session);
        break;
      }
      case Stage::header:
        if (body.size() < sizeof message.header) return Progress::needs_bytes;
        std::memcpy(&message.header, body.data(), sizeof message.header);
        session.consume_body(sizeof message.header);
        message.stage = Stage::values_part;
        if (session.body_left_bytes() > 0 || !session.more_parts()) begin_values(peer, session);
        break;
      case Stage::values:
        copy_values(body, destination(peer).data());
        filled(peer, body.size());
        session.consume_body(body.size());
        return session.body_left_bytes() > 0 ? Progress::needs_bytes : deliver(peer, delivery);
      case Stage::surplus:
        session.consume_body(body.size());
        if (session.body_left_bytes() > 0) return Progress::needs_bytes;
        if (!session.more_parts()) return deliver(peer, delivery);
        message.stage = Stage::surplus_part;
        break;
    }
  }
}

std::span<std::byte> Assembler::destination(size_t peer) const noexcept {
  return messages_[peer].values.subspan(messages_[peer].filled_bytes);
}

void Assembler::forget(size_t peer) noexcept {
  messages_[peer] = {};
  if (peer_in_offer_ == peer) peer_in_offer_.reset();
}

void Assembler::begin_part(size_t peer, const ZmtpSession& session) noexcept {
  Stage& stage = messages_[peer].stage;
  if (stage == Stage::surplus_part) {
    stage = Stage::surplus;
  } else if (stage == Stage::first_part && header_) {
    stage = session.body_left_bytes() < sizeof(MessageHeader) ? Stage::surplus : Stage::header;
  } else {
    begin_values(peer, session);
  }
}

void Assembler::begin_values(size_t peer, const ZmtpSession& session) noexcept {
  Message& message = messages_[peer];
  message.stage = session.more_parts() ? Stage::surplus : Stage::values;
  if (message.stage == Stage::surplus) return;
  const size_t bytes = session.body_left_bytes();
  message.extent = extent_of(message.header, bytes);
  message.values = {own_buffers_[peer].get(), bytes};
  if (!peer_in_offer_ && message.extent && message.extent->frame_bytes == offered_.size() &&
      message.extent->first_byte >= gathered_bytes_) {
    message.values = offered_.subspan(message.extent->first_byte, bytes);
    peer_in_offer_ = peer;
  }
}

// Returns nothing for a header that contradicts its message, which the loop would reject in any format.
std::optional<Assembler::Extent> Assembler::extent_of(const MessageHeader& header,
                                                      size_t values_bytes) const noexcept {
  if (values_bytes == 0) return std::nullopt;
  if (!header_) return Extent{0, values_bytes, values_bytes};
  const size_t row_bytes = header.width * value_bytes(header.dtype);
  // A row no longer than the message keeps the products from overflowing.
  if (header.magic != kMagic || row_bytes > values_bytes || header.rows * row_bytes != values_bytes ||
      uint64_t{header.first_row} + header.rows > header.height) {
    return std::nullopt;
  }
  const size_t first_byte = header.first_row * row_bytes;
  return Extent{first_byte, first_byte + values_bytes, header.height * row_bytes};
}

// The loop either admits a message with an extent, or gives up the frame that it was gathering. Either way
// it then holds nothing beyond that message's end.
Assembler::Progress Assembler::deliver(size_t peer, Delivery& delivery) noexcept {
  const Message message = messages_[peer];
  forget(peer);
  move_out_of_offer();
  if (message.extent) {
    const bool last_row = message.extent->end_byte == message.extent->frame_bytes;
    gathered_bytes_ = last_row ? 0 : message.extent->end_byte;
    if (last_row) offered_ = {};
  }
  delivery.form = header_ ? Delivery::Form::headed : Delivery::Form::bare;
  if (message.stage == Stage::surplus) delivery.form = Delivery::Form::garbled;
  delivery.header = message.header;
  delivery.values = message.values;
  last_delivered_ = peer;
  return Progress::delivered;
}

void Assembler::move_out_of_offer() noexcept {
  const auto peer = std::exchange(peer_in_offer_, std::nullopt);
  if (!peer) return;
  Message& message = messages_[*peer];
  std::memcpy(own_buffers_[*peer].get(), message.values.data(), message.filled_bytes);
  message.values = {own_buffers_[*peer].get(), message.values.size()};
}

}  // namespace aortc::direct
