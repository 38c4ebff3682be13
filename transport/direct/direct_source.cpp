#include <sched.h>

#include "base/clock.hpp"
#include "transport/direct/assembler.hpp"
#include "transport/direct/backlog_watch.hpp"
#include "transport/direct/connection_set.hpp"
#include "transport/direct/direct_transport.hpp"

namespace aortc::direct {
namespace {

// A peer that never ends its message must not keep the loop from its ramps and requests.
constexpr int kMostReadsPerReceive = 16;
// A camera that is silent for this long within a frame may be waiting for the loop's own core.
constexpr int64_t kYieldAfterNs = 60'000;
// A loop that always finds a frame looks after its connections this much later than usual.
constexpr int64_t kLongestPollDelayNs = 10 * kMillisecondNs;

bool ends_frame(const Delivery& delivery) {
  const MessageHeader& header = delivery.header;
  return delivery.form != Delivery::Form::headed || uint64_t{header.first_row} + header.rows >= header.height;
}

// receive() returns false only when no inbox holds a whole message, so the loop may then sleep on wake_fd().
class DirectSource final : public Source {
 public:
  explicit DirectSource(const ZmqOptions& options)
      : peers_(options.endpoint, options.pattern == "sub" ? Role::sub : Role::pull, 0, kLargestMessageBytes,
               [this](size_t peer) { forget(peer); }),
        assembler_(options.header, peers_.places(), kLargestMessageBytes) {}

  bool receive(Delivery& delivery) noexcept override {
    if (std::exchange(inbox_unfinished_, false) && deliver(delivery)) return true;
    // The loop looks for a newer frame before it uses one, and the last read has already answered that.
    if (std::exchange(just_drained_, false)) return false;
    const int64_t now_ns = steady_ns();
    find_readable(now_ns);
    for (int reads = 0; reads < kMostReadsPerReceive && readable_.any(); ++reads) {
      if (!read_next_peer() || !deliver(delivery)) continue;
      just_drained_ = readable_.none();
      return true;
    }
    if (!sender_mid_message()) backlog_.note_idle();
    if (!expects_bytes()) {
      if (peers_.poll_due(now_ns)) readable_ = peers_.poll_events(now_ns);
    } else if (now_ns - peers_[current_].last_read_ns() > kYieldAfterNs) {
      sched_yield();
    }
    return false;
  }

  void keep() noexcept override { assembler_.keep(); }

  void prepare(std::span<std::byte> frame_buffer) noexcept override {
    assembler_.offer(frame_buffer);
    just_drained_ = false;
  }

  bool newer_frame_follows(int64_t period_ns) noexcept override {
    const int64_t last_read_ns = peers_[last_sender_].last_read_ns();
    if (!backlog_.worth_waiting(steady_ns(), last_read_ns, sender_mid_message(), period_ns)) return false;
    sched_yield();  // the camera may be waiting for this very core
    return true;
  }

  bool expects_bytes() noexcept override {
    Connection& connection = peers_[current_];
    return peers_.connected()[current_] && (connection.session().mid_message() || backlog_.mid_frame()) &&
           steady_ns() - connection.last_read_ns() < kStayAwakeNs;
  }

  const PeerRefusal* take_refusal() noexcept override { return peers_.take_refusal(); }
  int wake_fd() const noexcept override { return peers_.wake_fd(); }

 private:
  // With one peer, a read costs no more than epoll_wait(), and saves a call when a frame is there. The
  // connections are then looked after once a read has found nothing, where that delays no frame.
  void find_readable(int64_t now_ns) noexcept {
    if (peers_.connected().count() == 1 && !peers_.poll_due(now_ns - kLongestPollDelayNs)) {
      readable_ = peers_.connected();
    } else if (peers_.poll_due(now_ns) || readable_.none()) {
      readable_ = peers_.poll_events(now_ns);
    }
  }

  // Reads from the next readable peer in turn, and returns false if that peer has gone.
  bool read_next_peer() noexcept {
    do {
      current_ = (current_ + 1) % peers_.places();
    } while (!readable_[current_]);
    Connection& connection = peers_[current_];
    const Connection::Reading reading = connection.read(assembler_.destination(current_));
    backlog_.note_read(reading.bytes, reading.drained, connection.never_full_bytes(),
                       connection.last_read_ns());
    assembler_.filled(current_, reading.diverted_bytes);
    readable_[current_] = !reading.drained;
    if (reading.ended) peers_.drop(current_);
    return !reading.ended;
  }

  bool deliver(Delivery& delivery) noexcept {
    Connection& connection = peers_[current_];
    const Assembler::Progress progress = assembler_.advance(current_, connection.session(), delivery);
    connection.flush();
    if (progress == Assembler::Progress::broken) peers_.drop(current_);
    if (progress != Assembler::Progress::delivered) return false;
    delivery.seen_ns = connection.last_read_ns();
    inbox_unfinished_ = true;
    last_sender_ = current_;
    backlog_.note_message({.frame = delivery.header.frame,
                           .time_ns = delivery.header.time_ns,
                           .seen_ns = delivery.seen_ns,
                           .ends_frame = ends_frame(delivery),
                           .emptied_socket = !readable_[current_] && !connection.session().mid_message()},
                          steady_ns());
    return true;
  }

  bool sender_mid_message() noexcept {
    return peers_.connected()[last_sender_] && peers_[last_sender_].session().mid_message();
  }

  void forget(size_t peer) noexcept {
    assembler_.forget(peer);
    readable_[peer] = false;
  }

  ConnectionSet peers_;
  Assembler assembler_;
  BacklogWatch backlog_;
  PeerSet readable_;
  size_t current_ = 0;  // the peer that was read last
  size_t last_sender_ = 0;
  bool inbox_unfinished_ = false;  // the current peer's inbox may hold another message
  bool just_drained_ = false;
};

}  // namespace
}  // namespace aortc::direct

std::unique_ptr<aortc::Source> aortc::make_direct_source(const ZmqOptions& options) {
  return std::make_unique<direct::DirectSource>(options);
}
