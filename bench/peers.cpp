#include "bench/peers.hpp"

#include <poll.h>

#include <algorithm>
#include <cstring>

namespace aortc::bench {
namespace {

// The stream's counter at the first frame's command. The command before it is sent when the mirror attaches.
constexpr uint64_t kFirstStreamCommand = 2;

bool has_appeared(const LinkPtr& stream) { return std::filesystem::exists(stream->address()); }

}  // namespace

void HeaderLog::observe(const MessageHeader& header, std::span<const float> /*slopes*/) noexcept {
  const size_t count = count_->load(std::memory_order_relaxed);
  if (count == headers_.size()) return;
  headers_[count] = header;
  headers_[count].frame -= kFirstStreamFrame;
  count_->store(count + 1, std::memory_order_release);
}

Peers::Peers(const RigParts& parts, const RigLinks& links, const HeaderLog* stream_headers, bool spin)
    : parts_(parts),
      links_(links),
      stream_headers_(stream_headers),
      spin_(spin),
      attached_(links.camera_sinks.size()),
      primed_(links.camera_sinks.size()),
      command_(parts.workload.shape.actuators) {
  for (const LinkPtr& link : links.camera_sinks)
    cameras_.push_back(link->open_sink(parts.workload.shape.frame_header()));
}

bool Peers::listening() {
  if (stream_headers_ == nullptr) return true;
  poll_cameras();
  for (size_t at = 0; at < cameras_.size(); ++at) {
    if (attached_[at] && !primed_[at])
      primed_[at] = cameras_[at]->send(parts_.workload.shape.frame_header(),
                                       std::as_bytes(parts_.workload.pixels_of(at, 0)));
  }
  return std::ranges::all_of(links_.camera_sinks, has_appeared);
}

bool Peers::connected() {
  poll_cameras();
  if (!mirror_ && (stream_headers_ == nullptr || has_appeared(links_.mirror_source))) {
    mirror_ = links_.mirror_source->open_source(context_, spin_, {});
    greeted_ = stream_headers_ != nullptr;
  }
  if (mirror_ && receive_next()) greeted_ = true;
  return greeted_ && std::ranges::count(attached_, false) == 0;
}

void Peers::step() noexcept {
  const bool sent = send_next();
  poll_cameras();
  if (!receive_next() && !sent) pause();
}

void Peers::poll_cameras() noexcept {
  for (size_t at = 0; at < cameras_.size(); ++at) {
    const PeerChange change = cameras_[at]->poll_peer();
    if (change == PeerChange::attached || change == PeerChange::detached)
      attached_[at] = change == PeerChange::attached;
  }
}

int64_t Peers::next_send_ns() const noexcept {
  return std::max(parts_.schedule.due_ns(frame_, slice_), readout_ends_ns_);
}

// A frame that finds a queue full waits. Those that fall due meanwhile are lost, except the newest.
bool Peers::send_next() noexcept {
  const Schedule& schedule = parts_.schedule;
  const int64_t now_ns = steady_ns();
  if (frame_ == schedule.frames() || now_ns < next_send_ns()) return false;
  if (sensor_ == 0 && slice_ + 1 == schedule.slices() && parts_.checker.sent_ns(frame_) == 0)
    parts_.checker.note_sending(frame_, now_ns);
  const MessageHeader header = schedule.header_of(parts_.workload.shape.frame_header(), frame_, slice_);
  if (!cameras_[sensor_]->send(header,
                               rows_of(std::as_bytes(parts_.workload.pixels_of(sensor_, frame_)), header))) {
    refused_ = true;
    return false;
  }
  if (sensor_ = (sensor_ + 1) % cameras_.size(); sensor_ > 0) return true;
  if (slice_ = (slice_ + 1) % schedule.slices(); slice_ > 0) return true;
  // A camera that caught up in a burst would overwrite the stream's frame while the loop reads it.
  if (stream_headers_ != nullptr) readout_ends_ns_ = now_ns + schedule.period_ns() * 9 / 10;
  ++frame_;
  while (refused_ && frame_ + 1 < schedule.frames() && schedule.due_ns(frame_ + 1) <= now_ns) ++frame_;
  refused_ = false;
  return true;
}

bool Peers::receive_next() noexcept {
  if (held_) return enter_held();
  Delivery delivery;
  mirror_->prepare({});
  if (!mirror_->receive(delivery)) return false;
  delivery.seen_ns = steady_ns();
  // A malformed command is not entered, so it shows as missing from the checker's count.
  if (delivery.form != Delivery::Form::headed || delivery.values.size() != command_.size() * sizeof(float))
    return true;
  std::memcpy(command_.data(), delivery.values.data(), delivery.values.size());
  if (stream_headers_ == nullptr) {
    parts_.checker.enter(delivery.header, command_, delivery.seen_ns);
  } else {
    held_ = delivery;
  }
  return true;
}

bool Peers::enter_held() noexcept {
  const size_t command = held_->header.frame - kFirstStreamCommand;
  const MessageHeader* header = stream_headers_->at(command);
  if (header == nullptr) return false;
  for (size_t missed = parts_.checker.count(); missed < command; ++missed)
    parts_.checker.enter_overwritten(*stream_headers_->at(missed));
  parts_.checker.enter(*header, command_, held_->seen_ns);
  held_.reset();
  return true;
}

void Peers::pause() noexcept {
  if (spin_) return;
  constexpr int64_t kRetryNs = 20'000;
  const int64_t early_ns = frame_ == parts_.schedule.frames() ? kMillisecondNs : next_send_ns() - steady_ns();
  const timespec longest{.tv_sec = 0,
                         .tv_nsec = held_ || early_ns <= 0 ? kRetryNs : std::min(early_ns, kMillisecondNs)};
  std::array<pollfd, kMaxListEntries + 1> wakers{{{mirror_->wake_fd(), POLLIN, 0}}};
  for (size_t at = 0; at < cameras_.size(); ++at) wakers[at + 1] = {cameras_[at]->wake_fd(), POLLIN, 0};
  ppoll(wakers.data(), cameras_.size() + 1, &longest, nullptr);
}

}  // namespace aortc::bench
