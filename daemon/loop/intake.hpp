// Turns one sensor's messages into frames, on the loop thread. It checks them, assembles slices, prefers the
// newest whole frame, and counts every other frame as skipped, lost or rejected.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <utility>

#include "daemon/loop/frame_cycle.hpp"
#include "telemetry/loop_report.hpp"
#include "transport/common/source_and_sink.hpp"

namespace aortc {

// A whole frame that the engine can read. It is known to be untorn, unless it is lent (read in place).
struct Arrival {
  uint64_t frame = 0;
  int64_t time_ns = 0;                   // the camera's, or 0
  int64_t seen_ns = 0;                   // when its last bytes were first seen
  bool stale = false;                    // it came in slices, and a newer frame waits behind it
  std::span<const std::byte> lent = {};  // the pixels, if the engine reads them where the camera put them
  // On several ranks: it may have lain unread for over half a period, so seen_ns does not say when it came.
  bool read_late = false;
};

class Intake {
 public:
  // `staging_bytes` is 0, or the size of a buffer in which a frame's slices can be assembled outside the
  // engine.
  Intake(Source& source, size_t sensor, LoopReport& report, size_t staging_bytes = 0);

  // Takes a bounded number of waiting messages. Without an engine, the pixels are dropped. A whole frame
  // with the counter `wanted` is handed on even if newer ones wait.
  std::optional<Arrival> poll(const FrameFormat& format, int64_t period_ns, FrameInput engine,
                              std::optional<uint64_t> wanted = {}) noexcept;

  // Sets whether slices go to the staging buffer, if there is one, so that the frame in the engine's buffer
  // stays whole.
  void spare_buffer(bool spare) noexcept { spares_buffer_ = spare && staging_; }
  // Returns how many rows of a partial frame are in the buffer, or 0 if the engine has been told of them all.
  // It is also 0 while the loop catches up, since that frame will probably be skipped.
  uint32_t take_unannounced_rows() noexcept {
    return gathering() && !catching_up_ ? std::exchange(unannounced_rows_, 0) : 0;
  }

  // Whether the last rows put in the engine's buffer left a frame unfinished.
  bool buffer_torn() const noexcept { return buffer_torn_; }

  // Call it once the engine has read the frame. If the camera has overwritten it since it arrived, this
  // rejects it and returns false.
  bool confirm(const Arrival& arrival, const FrameFormat& format) noexcept;
  bool still_whole(const Arrival& arrival) noexcept {
    return arrival.lent.empty() || source_.still_whole(arrival.frame);
  }

  // Whether the last poll emptied the source.
  bool idle() const noexcept { return idle_; }
  // Whether the rest of a frame should come sooner than the loop would wake from a sleep.
  bool expects_bytes() const noexcept { return source_.expects_bytes(); }
  bool gathering() const noexcept { return slices_ == Slices::gathering; }
  // Whether a frame has begun in slices, and has not been handed on.
  bool mid_frame() const noexcept { return gathering() || (held_ && held_->header.first_row > 0); }
  // Whether a finished frame, which may lie in the engine's buffer, waits for the next poll.
  bool holding() const noexcept { return held_.has_value(); }
  void skip_held() noexcept;
  // Rejects a frame that has begun, if its last slice came before this time.
  void abandon_before(int64_t time_ns) noexcept;

 private:
  enum class Slices { none, gathering, discarding };

  bool next(Delivery& delivery, const FrameFormat& format) noexcept;
  std::optional<Arrival> take_slice(const Delivery& delivery, const FrameFormat& format,
                                    FrameInput engine) noexcept;
  bool newer_frame_waits(const FrameFormat& format) noexcept;
  bool admit(const Delivery& delivery, const FrameFormat& format) noexcept;
  void follow_counter(uint64_t frame) noexcept;
  void reject(Rejection rejection, const Delivery& delivery = {}, const FrameFormat& format = {}) noexcept;
  std::optional<Arrival> take(const Delivery& delivery, const FrameFormat& format,
                              FrameInput engine) noexcept;

  Source& source_;
  const size_t sensor_;
  LoopReport& report_;
  SensorReport& counts_;
  std::unique_ptr<std::byte[]> staging_;
  bool spares_buffer_ = false;
  bool staged_ = false;  // this frame's rows so far are in staging_
  uint32_t unannounced_rows_ = 0;
  bool buffer_torn_ = false;

  std::optional<Delivery> deferred_;  // taken from the source, and left for later
  // The newest frame, or its last slice, while the source expects a newer.
  std::optional<Delivery> held_;
  bool catching_up_ = false;  // the source expected a newer frame when it was last asked
  // The source has not run dry since the last sliced frame, so the next one is stale if another follows it.
  bool behind_ = false;
  bool idle_ = true;
  std::optional<uint64_t> last_frame_;
  uint64_t bare_frames_ = 0;
  Slices slices_ = Slices::none;
  uint32_t next_row_ = 0;
  bool already_rejected_ = false;  // this frame was rejected when its later rows came first
  int64_t last_slice_ns_ = 0;
  std::array<int64_t, kRejections + 1> next_event_ns_{};  // the last is for camera restarts
};

}  // namespace aortc
