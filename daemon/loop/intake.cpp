#include "daemon/loop/intake.hpp"

#include <cstring>
#include <limits>
#include <utility>

namespace aortc {
namespace {

// A flood must not keep the loop from its ramps and requests.
constexpr int kMostMessagesPerPoll = 1024;
constexpr uint64_t kLargestGap = uint64_t{1} << 20;

MessageHeader header_for(const FrameFormat& format) {
  return whole_array_header(format.dtype, format.width, format.height);
}

bool has_header(const Delivery& delivery) {
  return delivery.form != Delivery::Form::garbled && delivery.header.magic == kMagic;
}

bool is_whole(const MessageHeader& header) { return header.first_row == 0 && header.rows == header.height; }

std::optional<Rejection> flaw_in(const Delivery& delivery, const FrameFormat& format) {
  const MessageHeader& header = delivery.header;
  if (delivery.form == Delivery::Form::torn) return Rejection::partial;
  if (FrameFormat{header.width, header.height, header.dtype} != format) return Rejection::wrong_format;
  if (header.rows == 0 || uint64_t{header.first_row} + header.rows > header.height)
    return Rejection::malformed;
  if (delivery.values.size() != header.rows * format.row_bytes()) return Rejection::wrong_size;
  return std::nullopt;
}

// True at most once a second.
bool due(int64_t& next_ns) {
  const int64_t now_ns = steady_ns();
  if (now_ns < next_ns) return false;
  next_ns = now_ns + kSecondNs;
  return true;
}

}  // namespace

Intake::Intake(Source& source, size_t sensor, LoopReport& report, size_t staging_bytes)
    : source_(source), sensor_(sensor), report_(report), counts_(report.sensors.at(sensor)) {
  if (staging_bytes > 0) staging_ = std::make_unique_for_overwrite<std::byte[]>(staging_bytes);
}

std::optional<Arrival> Intake::poll(const FrameFormat& format, int64_t period_ns, FrameInput engine,
                                    std::optional<uint64_t> wanted) noexcept {
  std::optional<Delivery> newest = std::exchange(held_, std::nullopt);
  const auto worth_holding = [&](const Delivery& last) {
    catching_up_ = !deferred_ && last.header.frame != wanted && source_.newer_frame_follows(period_ns);
    return catching_up_;
  };
  Delivery delivery;
  idle_ = false;
  for (int messages = 0; messages < kMostMessagesPerPoll; ++messages) {
    if (newest && newest->header.frame == wanted) break;
    if (!next(delivery, format)) {
      idle_ = !newest;
      break;
    }
    if (newest && is_whole(newest->header) && has_header(delivery) && !flaw_in(delivery, format) &&
        !is_whole(delivery.header)) {
      deferred_ = delivery;
      break;
    }
    if (!admit(delivery, format)) continue;
    if (std::exchange(newest, std::nullopt)) counts_.skipped.add();
    if (is_whole(delivery.header) || (!gathering() && worth_holding(delivery))) {
      source_.keep();
      newest = delivery;
    } else if (auto arrival = take_slice(delivery, format, engine)) {
      return arrival;
    }
  }
  if (!newest) return std::nullopt;
  if (!worth_holding(*newest)) return take(*newest, format, engine);
  held_ = newest;
  return std::nullopt;
}

std::optional<Arrival> Intake::take_slice(const Delivery& delivery, const FrameFormat& format,
                                          FrameInput engine) noexcept {
  auto arrival = take(delivery, format, engine);
  if (arrival) arrival->stale = std::exchange(behind_, true) && newer_frame_waits(format);
  return arrival;
}

bool Intake::confirm(const Arrival& arrival, const FrameFormat& format) noexcept {
  if (still_whole(arrival)) return true;
  Delivery torn{.form = Delivery::Form::torn, .header = header_for(format)};
  torn.header.frame = arrival.frame;
  reject(Rejection::partial, torn, format);
  return false;
}

void Intake::skip_held() noexcept {
  if (std::exchange(held_, std::nullopt)) counts_.skipped.add();
}

void Intake::abandon_before(int64_t time_ns) noexcept {
  if (!gathering() || last_slice_ns_ >= time_ns) return;
  slices_ = Slices::discarding;
  reject(Rejection::partial);
}

bool Intake::next(Delivery& delivery, const FrameFormat& format) noexcept {
  if (deferred_) {
    delivery = *deferred_;
    deferred_.reset();
    return true;
  }
  if (!source_.receive(delivery)) {
    behind_ = false;
    while (const PeerRefusal* refusal = source_.take_refusal())
      report_.tell({.kind = EventKind::no_link, .source = sensor_, .of_sensor = true, .refusal = *refusal});
    return false;
  }
  if (delivery.form == Delivery::Form::bare) {
    delivery.header = header_for(format);
    delivery.header.frame = bare_frames_++;
  }
  return true;
}

bool Intake::newer_frame_waits(const FrameFormat& format) noexcept {
  Delivery delivery;
  if (!next(delivery, format)) return false;
  deferred_ = delivery;
  return has_header(delivery) && !flaw_in(delivery, format) && delivery.header.first_row == 0;
}

// Whether to use this message. A frame is rejected once, however many of its slices are still to come.
bool Intake::admit(const Delivery& delivery, const FrameFormat& format) noexcept {
  if (!has_header(delivery)) {
    reject(Rejection::malformed);
    return false;
  }
  const MessageHeader& header = delivery.header;
  const bool same_frame = slices_ != Slices::none && header.frame == last_frame_ && !is_whole(header) &&
                          (header.first_row > 0 || gathering());
  if (same_frame && slices_ == Slices::discarding) return false;
  if (!same_frame) {
    // The first rows of a frame rejected for lack of them may also be a new frame with a repeated counter.
    const bool late_beginning =
        slices_ == Slices::discarding && next_row_ == 0 && header.frame == last_frame_;
    abandon_before(std::numeric_limits<int64_t>::max());
    already_rejected_ = late_beginning;
    follow_counter(header.frame);
    next_row_ = 0;
  }

  auto flaw = flaw_in(delivery, format);
  if (!flaw && header.first_row != next_row_) flaw = Rejection::partial;
  if (flaw) {
    slices_ = is_whole(header) ? Slices::none : Slices::discarding;
    reject(*flaw, delivery, format);
    return false;
  }
  next_row_ += header.rows;
  last_slice_ns_ = delivery.seen_ns;
  slices_ = next_row_ < format.height ? Slices::gathering : Slices::none;
  return true;
}

void Intake::follow_counter(uint64_t frame) noexcept {
  const auto last = std::exchange(last_frame_, frame);
  if (!last || frame == *last) return;
  if (const uint64_t gap = frame - *last - 1; gap < kLargestGap) return counts_.lost.add(gap);
  counts_.restarts.add();
  if (due(next_event_ns_.back())) {
    report_.tell({.kind = EventKind::camera_restart,
                  .source = sensor_,
                  .found = {.frame = frame},
                  .expected = {.frame = *last + 1}});
  }
}

void Intake::reject(Rejection rejection, const Delivery& delivery, const FrameFormat& format) noexcept {
  if (rejection == Rejection::partial && already_rejected_) return;
  const auto cause = static_cast<size_t>(rejection);
  counts_.rejected[cause].add();
  if (!due(next_event_ns_[cause])) return;
  report_.tell({.kind = EventKind::rejected,
                .source = sensor_,
                .rejection = rejection,
                .found = delivery.header,
                .expected = header_for(format),
                .found_bytes = delivery.values.size()});
}

std::optional<Arrival> Intake::take(const Delivery& delivery, const FrameFormat& format,
                                    FrameInput engine) noexcept {
  const MessageHeader& header = delivery.header;
  const uint32_t rows = header.first_row + header.rows;
  auto values = delivery.values;
  size_t first_byte = header.first_row * format.row_bytes();
  unannounced_rows_ = 0;
  if (first_byte == 0) staged_ = spares_buffer_ && !is_whole(header);
  if (staged_) {
    std::memcpy(staging_.get() + std::exchange(first_byte, 0), values.data(), values.size());
    staged_ = spares_buffer_ && rows < format.height;
    if (staged_) return std::nullopt;
    values = {staging_.get(), rows * format.row_bytes()};
  }
  bool in_place = false;
  if (engine) {
    if (first_byte == 0) engine.begin_frame(sensor_);
    std::byte* place = engine.buffer(sensor_).data() + first_byte;
    in_place = delivery.on_gpu != nullptr && !report_.arrays.wants_pixels(sensor_) &&
               engine.lend_frame(delivery.on_gpu);
    if (!in_place && place != values.data()) std::memcpy(place, values.data(), values.size());
  }
  buffer_torn_ = rows < format.height;
  if (rows < format.height) {
    if (engine && engine.announces_freely()) {
      engine.announce_rows(sensor_, rows);
    } else {
      unannounced_rows_ = rows;
    }
    return std::nullopt;
  }
  Arrival arrival{header.frame, header.time_ns, delivery.seen_ns};
  if (delivery.on_gpu != nullptr) arrival.lent = delivery.values;
  // A copied frame is checked for tearing now. One that is read in place is checked after the engine has read
  // it.
  if (!in_place && !confirm(arrival, format)) return std::nullopt;
  if (!in_place) arrival.lent = {};
  return arrival;
}

}  // namespace aortc
