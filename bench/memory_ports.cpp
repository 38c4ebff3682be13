#include "bench/memory_ports.hpp"

#include <sys/timerfd.h>

#include <utility>

#include "base/array.hpp"

namespace aortc::bench {

Grabber::Grabber(const Schedule& schedule, FrameSequence reel, int64_t& seen_ns, bool wakes)
    : schedule_(schedule),
      reel_(std::move(reel)),
      seen_ns_(seen_ns),
      alarm_(wakes ? timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC) : -1) {}

void Grabber::prepare(std::span<std::byte> frame_buffer) noexcept {
  if (frame_buffer.empty() || in_place_.data() == frame_buffer.data()) return;
  const auto pixels = next_pixels();
  copy_values(pixels, frame_buffer.data());
  in_place_ = frame_buffer.first(pixels.size());
}

// A frame that fell due before it could be prepared comes from ordinary memory.
bool Grabber::receive(Delivery& delivery) noexcept {
  if (exhausted()) return false;
  const int64_t now_ns = steady_ns();
  if (const int64_t due_ns = schedule_.due_ns(frame_, slice_); now_ns < due_ns) {
    // The timer is set only after prepare(), so that the system call does not add to the last frame's
    // latency.
    if (!in_place_.empty()) set_alarm(due_ns);
    return false;
  }
  const MessageHeader header = schedule_.header_of(reel_.header, frame_, slice_);
  delivery = {.header = header,
              .values = rows_of(in_place_.empty() ? next_pixels() : in_place_, header),
              .seen_ns = now_ns};
  if (slice_ = (slice_ + 1) % schedule_.slices(); slice_ > 0) return true;
  seen_ns_ = now_ns;
  in_place_ = {};
  ++frame_;
  return true;
}

void Grabber::set_alarm(int64_t time_ns) noexcept {
  if (!alarm_ || std::exchange(alarm_ns_, time_ns) == time_ns) return;
  const itimerspec once{.it_value = {.tv_sec = time_ns / kSecondNs, .tv_nsec = time_ns % kSecondNs}};
  timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &once, nullptr);
}

bool CopyingSink::send(const MessageHeader& /*header*/, std::span<const std::byte> values) noexcept {
  copy_values(values.first(std::min(values.size(), command_.size())), command_.data());
  return true;
}

}  // namespace aortc::bench
