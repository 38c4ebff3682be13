// The state machine of one ZMTP connection. It has no socket, so it can be tested and fuzzed alone.
#pragma once

#include <vector>

#include "base/peer_refusal.hpp"
#include "transport/direct/outbox.hpp"

namespace aortc::direct {

// Parses the bytes in its inbox, and writes its answers to its outbox.
class ZmtpSession {
 public:
  // Copying this much costs less than one more system call.
  static constexpr size_t kInboxBytes = 16384;
  // The largest ZMTP command that is accepted.
  static constexpr size_t kLargestNoticeBytes = 4096;

  enum class Event {
    needs_bytes,  // more bytes are needed
    broken,       // the connection must be dropped
    ready,        // the handshake is done
    subscribed,
    cancelled,
    upstream,  // a subscriber sent a message that is neither of those
    part,      // a part begins, and its body must be consumed before next() is called again
  };

  enum class Side { dialled, accepted };

  // `backlog_bytes` of messages fit the outbox. For a sink, a part of `largest_part_bytes` fits the inbox.
  ZmtpSession(Role role, size_t largest_part_bytes, size_t backlog_bytes);

  // Resets the session for a new connection, and queues the opening of our greeting.
  void restart(Side side) noexcept;

  // The free part of the inbox. It is never empty after next() has returned `needs_bytes` or a body has run
  // out.
  std::span<std::byte> room() noexcept;
  // The first `diverted_bytes` were of a part's body, and went straight to their place. The rest are in
  // room().
  void received(size_t diverted_bytes, size_t inbox_bytes) noexcept;

  Event next() noexcept;
  void note_hang_up() noexcept;
  // Why the session is `broken`, or why the peer seems to have hung up.
  const std::optional<PeerRefusal>& refusal() const noexcept { return refusal_; }
  // The topic of the last subscription or cancellation, valid until room() is called.
  std::string_view topic() const noexcept { return as_text(notice_); }
  // The first part of the last upstream message, until room() is called.
  Bytes upstream() const noexcept { return notice_; }

  // These four describe and consume the message part that is being read.
  bool more_parts() const noexcept { return more_parts_; }
  size_t body_left_bytes() const noexcept { return body_left_bytes_; }
  Bytes body_in_inbox() const noexcept { return unread().first(std::min(unread().size(), body_left_bytes_)); }
  void consume_body(size_t bytes) noexcept;

  Outbox& outbox() noexcept { return outbox_; }
  bool in_handshake() const noexcept { return phase_ != Phase::traffic; }
  bool mid_message() const noexcept { return more_parts_ || body_left_bytes_ > 0 || !unread().empty(); }
  // The longest silence that the peer announced in its heartbeat, or 0 if its last message was no heartbeat.
  int64_t time_to_live_ns() const noexcept { return time_to_live_ns_; }

 private:
  enum class Phase { opening, greeting, properties, traffic };

  Bytes unread() const noexcept { return std::span(inbox_).subspan(first_, end_ - first_); }
  std::optional<Event> take_greeting() noexcept;
  std::optional<Event> take_part() noexcept;
  std::optional<Event> handle_command(Bytes body) noexcept;
  Event take_ready(Bytes properties) noexcept;
  Event refuse(PeerRefusal refusal, std::string_view found = {}) noexcept;
  Event refuse_malformed(Bytes found) noexcept;
  std::optional<Event> note_subscription(bool subscribed, Bytes topic) noexcept;
  void subscribe() noexcept;
  void queue_command(std::string_view name, Bytes data) noexcept;

  Role role_;
  size_t largest_part_bytes_;
  std::vector<std::byte> inbox_;
  size_t first_ = 0, end_ = 0;
  Outbox outbox_;

  Side side_ = Side::dialled;
  Phase phase_ = Phase::opening;
  bool subscribes_by_command_ = false;
  bool more_parts_ = false;
  size_t body_left_bytes_ = 0;
  Bytes notice_;
  int64_t time_to_live_ns_ = 0;
  std::optional<PeerRefusal> refusal_;
};

}  // namespace aortc::direct
