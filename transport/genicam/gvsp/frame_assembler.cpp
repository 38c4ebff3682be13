#include "transport/genicam/gvsp/frame_assembler.hpp"

#include <cstring>

namespace aortc::gvsp {
namespace {

using Content = PacketHeader::Content;

constexpr size_t kLargestPacketBytes = 65536;
// A block this near to the newest is out of order. One further away shows a gap or a restart.
constexpr int64_t kNearBlocks = 16;

// Pages that are never written take no memory.
std::unique_ptr<std::byte[]> frame_buffer(size_t prefaulted_bytes, size_t bytes) {
  auto buffer = std::make_unique_for_overwrite<std::byte[]>(bytes);
  std::memset(buffer.get(), 0, std::min(prefaulted_bytes, bytes));
  return buffer;
}

}  // namespace

FrameAssembler::FrameAssembler(const StreamFacts& facts, size_t usual_frame_bytes, size_t most_frame_bytes)
    : facts_(facts),
      most_frame_bytes_(most_frame_bytes),
      packet_(std::make_unique<std::byte[]>(kLargestPacketBytes)),
      sent_(frame_buffer(usual_frame_bytes, most_frame_bytes)),
      spares_{frame_buffer(usual_frame_bytes, most_frame_bytes),
              frame_buffer(usual_frame_bytes, most_frame_bytes)} {}

FrameAssembler::Room FrameAssembler::room() noexcept {
  const std::span packet(packet_.get(), kLargestPacketBytes);
  pixel_room_ = {};
  if (!open_) return {packet};
  const ImageLayout& layout = leader_.layout;
  if (received_bytes_ == 0) frame_ = nullptr;
  pixel_room_ = {(layout.is_plain() ? destination() : sent_.get()) + received_bytes_,
                 std::min(payload_bytes_, layout.sent_bytes(layout.height) - received_bytes_)};
  return {packet.first(block_->size()), pixel_room_, packet.subspan(block_->size() + pixel_room_.size())};
}

void FrameAssembler::take_packet(size_t bytes, int64_t arrived_utc_ns) noexcept {
  // The packet may be a leader, whose fields then lie among the pixels.
  if (!pixel_room_.empty()) {
    std::memcpy(packet_.get() + block_->size(), pixel_room_.data(),
                std::min(pixel_room_.size(), kExtendedHeaderBytes + kLeaderBytes));
  }
  const std::span<const std::byte> packet(packet_.get(), bytes);
  const auto header = PacketHeader::parse(packet);
  if (!header) return;
  if (header->content == Content::leader && header->packet_id == 0 && !header->reports_error) {
    take_leader(*header, Leader::parse(packet.subspan(header->size())), arrived_utc_ns);
  } else if (block_ && header->is_extended == block_->is_extended) {
    take_other(*header, bytes - header->size());
  }
}

// It is negative for a block before the newest.
int64_t FrameAssembler::blocks_ahead(const PacketHeader& header) const noexcept {
  const auto ahead = static_cast<int64_t>(header.block_id - block_->block_id);
  if (header.is_extended) return ahead;
  constexpr auto kIds = static_cast<int64_t>(kStandardBlockIds);
  return (ahead + kIds + kIds / 2) % kIds - kIds / 2;
}

void FrameAssembler::take_leader(const PacketHeader& header, const Leader& leader,
                                 int64_t arrived_utc_ns) noexcept {
  const uint32_t starts = facts_.starts.load(std::memory_order_relaxed);
  bool restarts_counter =
      std::exchange(starts_, starts) != starts || !block_ || header.is_extended != block_->is_extended;
  if (!restarts_counter) {
    const int64_t ahead = blocks_ahead(header);
    // A frame of a restarted camera can have the id of the last, and must not complete that one.
    const bool is_new_frame = ahead == 0 && open_ && leader.ticks != leader_.ticks;
    if (ahead <= 0 && ahead >= -kNearBlocks && !is_new_frame) return;
    restarts_counter = ahead <= 0 || (ahead > kNearBlocks && leader.ticks < leader_.ticks);
  }
  begin_block(header, restarts_counter);
  leader_ = leader;
  const uint64_t counter = header_.frame;
  header_ = leader.layout.header();
  header_.frame = counter;
  const size_t overhead_bytes = kIpAndUdpBytes + header.size();
  const size_t packet_bytes = facts_.packet_bytes.load(std::memory_order_relaxed);
  if (!leader.layout.is_usable(most_frame_bytes_) || packet_bytes <= overhead_bytes ||
      packet_bytes > kLargestPacketBytes)
    return reject(Delivery::Form::headed);
  payload_bytes_ = packet_bytes - overhead_bytes;
  header_.time_ns =
      clock_.utc_ns_of(leader.ticks, facts_.ticks_per_s.load(std::memory_order_relaxed), arrived_utc_ns);
}

void FrameAssembler::take_other(const PacketHeader& header, size_t body_bytes) noexcept {
  const int64_t ahead = blocks_ahead(header);
  if (ahead > 0 && ahead <= kNearBlocks) {
    begin_block(header, false);
    return reject();  // its leader is missing
  }
  if (ahead != 0 || !open_) return;
  if (header.content == Content::payload && header.packet_id < next_packet_) return;
  // Only the last packet may be short, and it may go on with padding or chunks.
  const bool fits = body_bytes >= pixel_room_.size() && body_bytes <= payload_bytes_;
  if (header.content != Content::payload || header.packet_id != next_packet_ || header.reports_error || !fits)
    return reject();
  ++next_packet_;
  received_bytes_ += pixel_room_.size();
}

void FrameAssembler::begin_block(const PacketHeader& header, bool restarts_counter) noexcept {
  if (open_) reject();
  if (!restarts_counter && blocks_ahead(header) > 1) ++gaps_;
  header_.frame =
      restarts_counter ? header.block_id : header_.frame + static_cast<uint64_t>(blocks_ahead(header));
  block_ = header;
  open_ = true;
  next_packet_ = 1;
  rows_delivered_ = 0;
  received_bytes_ = 0;
  frame_ = nullptr;
}

// A frame whose first rows have left is rejected as the slice that follows them, so that it counts once.
void FrameAssembler::reject(Delivery::Form form) noexcept {
  open_ = false;
  ++gaps_;
  MessageHeader header = header_;
  header.first_row = rows_delivered_;
  header.rows = form == Delivery::Form::torn ? header.height - rows_delivered_ : 0;
  rejected_[rejections_++] = {.form = form, .header = header};
}

std::byte* FrameAssembler::destination() noexcept {
  if (frame_ == nullptr)
    frame_ = offer_.size() == leader_.layout.frame_bytes() ? offer_.data() : spares_[spare_].get();
  return frame_;
}

bool FrameAssembler::has_verdict() const noexcept {
  return rejections_ > 0 || (open_ && received_bytes_ == leader_.layout.sent_bytes(header_.height));
}

bool FrameAssembler::deliver(Delivery& delivery) noexcept {
  if (rejections_ > 0) {
    delivery = std::exchange(rejected_[0], rejected_[1]);
    --rejections_;
    return true;
  }
  const ImageLayout& layout = leader_.layout;
  const uint32_t rows = open_ ? layout.whole_rows(received_bytes_) : 0;
  if (rows <= rows_delivered_) return false;
  const uint32_t first_row = std::exchange(rows_delivered_, rows);
  if (!layout.is_plain()) layout.unpack(sent_.get(), first_row, rows, destination());
  delivery = {.header = header_,
              .values = {frame_ + first_row * layout.row_bytes(), (rows - first_row) * layout.row_bytes()}};
  delivery.header.first_row = first_row;
  delivery.header.rows = rows - first_row;
  if (rows == layout.height) {
    open_ = false;
    offer_ = {};
  }
  return true;
}

void FrameAssembler::offer(std::span<std::byte> frame_buffer) noexcept {
  const bool uses_offer = open_ && received_bytes_ > 0 && frame_ != nullptr && frame_ == offer_.data();
  if (uses_offer && (frame_buffer.data() != offer_.data() || frame_buffer.size() != offer_.size())) reject();
  offer_ = frame_buffer;
}

void FrameAssembler::keep() noexcept {
  offer_ = {};
  if (frame_ == spares_[spare_].get()) spare_ ^= 1;
}

}  // namespace aortc::gvsp
