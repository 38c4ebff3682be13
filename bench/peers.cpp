#include "bench/peers.hpp"

#include <algorithm>
#include <thread>

namespace aortc::bench {
namespace {

// The counters of the streams at the first frame, and at its command. The command before that one is sent
// when the mirror attaches.
constexpr uint64_t kFirstStreamFrame = 1, kFirstStreamCommand = 2;
constexpr int64_t kRetryNs = 20'000;

}  // namespace

void HeaderLog::observe(const MessageHeader& header, std::span<const float> /*slopes*/) noexcept {
  const size_t count = count_->load(std::memory_order_relaxed);
  if (count == headers_.size()) return;
  headers_[count] = header;
  headers_[count].frame -= kFirstStreamFrame;
  count_->store(count + 1, std::memory_order_release);
}

Peers::Peers(const RigParts& parts, std::unique_ptr<PeerPorts> ports, const HeaderLog* stream_headers,
             bool spin)
    : parts_(parts),
      stream_headers_(stream_headers),
      spin_(spin),
      sensors_(parts.workload.shape.sensors),
      ports_(std::move(ports)),
      command_(parts.workload.shape.actuators) {}

bool Peers::connected() {
  const bool cameras_attached = ports_->poll_cameras();
  if (receive_next(0)) greeted_ = true;
  return greeted_ && cameras_attached;
}

void Peers::step() {
  const bool sent = send_next();
  ports_->poll_cameras();
  const int64_t wait_ns = sent || spin_ ? 0 : pause_ns();
  if (!held_) {
    receive_next(wait_ns);
  } else if (!enter_held() && wait_ns > 0) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(kRetryNs));
  }
}

int64_t Peers::pause_ns() const noexcept {
  const int64_t early_ns = frame_ == parts_.schedule.frames() ? kMillisecondNs : next_send_ns() - steady_ns();
  return early_ns <= 0 ? kRetryNs : std::min(early_ns, kMillisecondNs);
}

int64_t Peers::next_send_ns() const noexcept {
  return std::max(parts_.schedule.due_ns(frame_, slice_), readout_ends_ns_);
}

// A frame that finds a queue full waits. Those that fall due meanwhile are lost, except the newest.
bool Peers::send_next() {
  const Schedule& schedule = parts_.schedule;
  const int64_t now_ns = steady_ns();
  if (frame_ == schedule.frames() || now_ns < next_send_ns()) return false;
  if (sensor_ == 0 && slice_ + 1 == schedule.slices() && parts_.checker.sent_ns(frame_) == 0)
    parts_.checker.note_sending(frame_, now_ns);
  const MessageHeader header = schedule.header_of(parts_.workload.shape.frame_header(), frame_, slice_);
  if (!ports_->send(sensor_, header,
                    rows_of(std::as_bytes(parts_.workload.pixels_of(sensor_, frame_)), header))) {
    refused_ = true;
    return false;
  }
  if (sensor_ = (sensor_ + 1) % sensors_; sensor_ > 0) return true;
  if (slice_ = (slice_ + 1) % schedule.slices(); slice_ > 0) return true;
  parts_.checker.note_sent(frame_, steady_ns());
  // A camera that caught up in a burst would overwrite the stream's frame while the loop reads it.
  if (stream_headers_ != nullptr) readout_ends_ns_ = now_ns + schedule.period_ns() * 9 / 10;
  ++frame_;
  while (refused_ && frame_ + 1 < schedule.frames() && schedule.due_ns(frame_ + 1) <= now_ns) ++frame_;
  refused_ = false;
  return true;
}

bool Peers::receive_next(int64_t wait_ns) {
  const std::optional<Arrival> arrival = ports_->receive(command_, wait_ns);
  if (!arrival) return false;
  if (stream_headers_ == nullptr) {
    parts_.checker.enter(arrival->header, command_, arrival->arrived_ns);
  } else if (arrival->header.sequence >= kFirstStreamCommand) {
    held_ = arrival;
  }
  return true;
}

bool Peers::enter_held() noexcept {
  const size_t command = held_->header.sequence - kFirstStreamCommand;
  const MessageHeader* header = stream_headers_->at(command);
  if (header == nullptr) return false;
  for (size_t missed = parts_.checker.count(); missed < command; ++missed)
    parts_.checker.enter_overwritten(*stream_headers_->at(missed));
  parts_.checker.enter(*header, command_, held_->arrived_ns);
  held_.reset();
  return true;
}

}  // namespace aortc::bench
