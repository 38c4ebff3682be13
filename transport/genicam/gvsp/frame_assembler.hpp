// Joins a camera's packets into frames, where the loop needs them, and gives out rows as they complete. It
// knows no socket, and allocates only when it is constructed.
#pragma once

#include <atomic>
#include <memory>

#include "base/limits.hpp"
#include "transport/common/source_and_sink.hpp"
#include "transport/genicam/gvsp/camera_clock.hpp"
#include "transport/genicam/gvsp/packet.hpp"

namespace aortc::gvsp {

// What the camera's control has found out about its stream. Any thread may set it.
struct StreamFacts {
  std::atomic<uint32_t> packet_bytes = 0;  // with IP and UDP
  std::atomic<uint64_t> ticks_per_s = 0;
  std::atomic<uint32_t> starts = 0;  // The block ids may begin anew with each.
};

// A frame's packets must come in order. One that comes again is ignored, and any other flaw rejects the
// frame.
class FrameAssembler {
 public:
  // The next packet is to be read into these, one after the other. The second is the place of the pixels that
  // are due, so anything else lands where nothing is kept yet.
  using Room = std::array<std::span<std::byte>, 3>;

  // It prefaults its buffers for frames of the usual size.
  FrameAssembler(const StreamFacts& facts, size_t usual_frame_bytes,
                 size_t most_frame_bytes = kMaxFrameBytes);

  // Do not read while has_verdict() is true.
  Room room() noexcept;
  void take_packet(size_t bytes, int64_t arrived_utc_ns) noexcept;
  // Whether a frame is whole or rejected, and has not been delivered.
  bool has_verdict() const noexcept;
  bool is_mid_frame() const noexcept { return open_; }
  // Grows with each packet that shows a frame to be rejected or lost.
  uint64_t gaps() const noexcept { return gaps_; }
  // Gives a rejected frame, or the rows that are new. It leaves `seen_ns` at 0.
  bool deliver(Delivery& delivery) noexcept;

  // As Source::prepare and Source::keep.
  void offer(std::span<std::byte> frame_buffer) noexcept;
  void keep() noexcept;

 private:
  int64_t blocks_ahead(const PacketHeader& header) const noexcept;
  void take_leader(const PacketHeader& header, const Leader& leader, int64_t arrived_utc_ns) noexcept;
  void take_other(const PacketHeader& header, size_t body_bytes) noexcept;
  void begin_block(const PacketHeader& header, bool restarts_counter) noexcept;
  void reject(Delivery::Form form = Delivery::Form::torn) noexcept;
  std::byte* destination() noexcept;

  const StreamFacts& facts_;
  const size_t most_frame_bytes_;
  uint32_t starts_ = 0;
  CameraClock clock_;
  std::unique_ptr<std::byte[]> packet_;
  std::unique_ptr<std::byte[]> sent_;  // an image that is not plain, as it came
  std::array<std::unique_ptr<std::byte[]>, 2> spares_;
  size_t spare_ = 0;  // the one that holds no kept frame
  std::span<std::byte> offer_, pixel_room_;

  // These describe the newest block.
  std::optional<PacketHeader> block_;
  MessageHeader header_;
  Leader leader_;
  bool open_ = false;         // it is neither rejected nor wholly delivered
  size_t payload_bytes_ = 0;  // in each packet but the last
  uint32_t next_packet_ = 0, rows_delivered_ = 0;
  size_t received_bytes_ = 0;
  std::byte* frame_ = nullptr;  // chosen when its first pixel is written

  // One packet can end a block and show that the next is flawed.
  std::array<Delivery, 2> rejected_;
  size_t rejections_ = 0;
  uint64_t gaps_ = 0;
};

}  // namespace aortc::gvsp
