#include "transport/direct/zmtp_session.hpp"

#include <cstring>
#include <utility>

namespace aortc::direct {
namespace {

using RefusalCause = PeerRefusal::Cause;

constexpr size_t kHandshakeRoomBytes = 256;
constexpr size_t kShownBytes = 16;
constexpr std::byte kSubscribeMark{1};
constexpr std::byte kCancelMark{0};

}  // namespace

ZmtpSession::ZmtpSession(Role role, size_t largest_part_bytes, size_t backlog_bytes)
    : role_(role),
      largest_part_bytes_(largest_part_bytes),
      inbox_(kInboxBytes + (receives_messages(role) ? 0 : largest_part_bytes)),
      outbox_(backlog_bytes + kHandshakeRoomBytes) {}

void ZmtpSession::restart(Side side) noexcept {
  first_ = end_ = body_left_bytes_ = 0;
  side_ = side;
  phase_ = Phase::opening;
  refusal_.reset();
  more_parts_ = false;
  time_to_live_ns_ = 0;
  outbox_.clear();
  outbox_.push(own_greeting().first(kGreetingOpeningBytes));
}

std::span<std::byte> ZmtpSession::room() noexcept {
  if (first_ > 0) std::memmove(inbox_.data(), inbox_.data() + first_, end_ - first_);
  end_ -= std::exchange(first_, 0);
  return std::span(inbox_).subspan(end_);
}

void ZmtpSession::received(size_t diverted_bytes, size_t inbox_bytes) noexcept {
  body_left_bytes_ -= diverted_bytes;
  end_ += inbox_bytes;
}

void ZmtpSession::consume_body(size_t bytes) noexcept {
  first_ += bytes;
  body_left_bytes_ -= bytes;
}

ZmtpSession::Event ZmtpSession::next() noexcept {
  while (true) {
    if (const auto event = phase_ < Phase::properties ? take_greeting() : take_part()) return *event;
  }
}

// libzmq hangs up on a READY of the wrong type, often before it has sent its own.
void ZmtpSession::note_hang_up() noexcept {
  if (phase_ == Phase::properties && side_ == Side::dialled)
    refuse({.cause = RefusalCause::socket_type, .expected = partners_of(role_)});
}

// The parsing steps return nothing for input that the caller need not know of. Each piece of our handshake
// waits for the peer's, as far as the protocol allows, since libzmq would hang up on a mismatch without
// saying what it is.
std::optional<ZmtpSession::Event> ZmtpSession::take_greeting() noexcept {
  if (!may_be_greeting(unread())) {
    return refuse(
        {.cause = RefusalCause::protocol, .expected = "a ZMTP 3 greeting, as from libzmq 4 or later"},
        as_text(unread()).substr(0, kShownBytes));
  }
  if (unread().size() < kGreetingOpeningBytes) return Event::needs_bytes;
  if (std::exchange(phase_, Phase::greeting) == Phase::opening)
    outbox_.push(own_greeting().subspan(kGreetingOpeningBytes));
  if (unread().size() < kGreetingBytes) return Event::needs_bytes;
  if (mechanism_of(unread()) != "NULL")
    return refuse({.cause = RefusalCause::mechanism}, mechanism_of(unread()));
  subscribes_by_command_ = subscribes_by_command(unread());
  first_ += kGreetingBytes;
  phase_ = Phase::properties;
  if (side_ == Side::dialled) queue_command("READY", own_properties(role_));
  return std::nullopt;
}

std::optional<ZmtpSession::Event> ZmtpSession::take_part() noexcept {
  const auto head = PartHead::read(unread());
  if (!head) return Event::needs_bytes;
  const bool notice = head->command || !receives_messages(role_);
  if (!head->valid || (in_handshake() && !head->command)) return refuse_malformed(unread());
  if (const size_t limit_bytes = head->command ? kLargestNoticeBytes : largest_part_bytes_;
      head->body_bytes > limit_bytes)
    return refuse({.cause = RefusalCause::too_large, .size = head->body_bytes, .limit = limit_bytes});
  time_to_live_ns_ = 0;
  if (!notice) {
    first_ += head->own_bytes;
    more_parts_ = head->more;
    body_left_bytes_ = head->body_bytes;
    return Event::part;
  }

  if (unread().size() < head->own_bytes + head->body_bytes) return Event::needs_bytes;
  const Bytes body = unread().subspan(head->own_bytes, head->body_bytes);
  first_ += head->own_bytes + body.size();
  if (head->command) return handle_command(body);
  const bool later_part = std::exchange(more_parts_, head->more);
  if (later_part || body.empty() || role_ != Role::pub) return std::nullopt;
  if (body[0] != kSubscribeMark && body[0] != kCancelMark) {
    notice_ = body;
    return Event::upstream;
  }
  return note_subscription(body[0] == kSubscribeMark, body.subspan(1));
}

std::optional<ZmtpSession::Event> ZmtpSession::handle_command(Bytes body) noexcept {
  const auto command = WireCommand::read(body);
  if (!command) return refuse_malformed(body);
  if (command->name == "ERROR") {
    // The reason follows a byte that gives its length.
    return refuse({.cause = RefusalCause::peer_error},
                  as_text(command->data).substr(command->data.empty() ? 0 : 1));
  }
  if (in_handshake()) return command->name == "READY" ? take_ready(command->data) : refuse_malformed(body);
  if (command->name == "SUBSCRIBE" || command->name == "CANCEL")
    return note_subscription(command->name == "SUBSCRIBE", command->data);
  if (command->name != "PING") return std::nullopt;
  const auto ping = Ping::read(command->data);
  if (!ping) return refuse_malformed(body);
  time_to_live_ns_ = ping->time_to_live_ns;
  queue_command("PONG", ping->context);
  return std::nullopt;
}

ZmtpSession::Event ZmtpSession::take_ready(Bytes properties) noexcept {
  const std::string_view type = socket_type_in(properties);
  if (!talks_to(role_, type))
    return refuse({.cause = RefusalCause::socket_type, .expected = partners_of(role_)}, type);
  if (side_ == Side::accepted) queue_command("READY", own_properties(role_));
  phase_ = Phase::traffic;
  if (role_ == Role::sub) subscribe();
  return Event::ready;
}

ZmtpSession::Event ZmtpSession::refuse(PeerRefusal refusal, std::string_view found) noexcept {
  refusal.set_found(found);
  refusal_ = refusal;
  return Event::broken;
}

ZmtpSession::Event ZmtpSession::refuse_malformed(Bytes found) noexcept {
  return refuse({.cause = RefusalCause::protocol,
                 .expected = in_handshake() ? "a READY command" : "a ZMTP message or command"},
                as_text(found).substr(0, kShownBytes));
}

std::optional<ZmtpSession::Event> ZmtpSession::note_subscription(bool subscribed, Bytes topic) noexcept {
  if (role_ != Role::pub) return std::nullopt;
  notice_ = topic;
  return subscribed ? Event::subscribed : Event::cancelled;
}

void ZmtpSession::subscribe() noexcept {
  if (subscribes_by_command_) return queue_command("SUBSCRIBE", {});
  std::array<std::byte, PartHead::kLongestBytes> head{};
  outbox_.push(PartHead{.body_bytes = 1}.write(head));
  outbox_.push({&kSubscribeMark, 1});
}

// A command is dropped if the outbox is full. That can only be a PONG, and the peer then has other traffic to
// show that we are alive.
void ZmtpSession::queue_command(std::string_view name, Bytes data) noexcept {
  const size_t body_bytes = 1 + name.size() + data.size();
  if (outbox_.room_bytes() < PartHead::kLongestBytes + body_bytes) return;
  std::array<std::byte, PartHead::kLongestBytes> head{};
  const auto name_length = static_cast<std::byte>(name.size());
  outbox_.push(PartHead{.body_bytes = body_bytes, .command = true}.write(head));
  outbox_.push({&name_length, 1});
  outbox_.push(from_text(name));
  outbox_.push(data);
}

}  // namespace aortc::direct
