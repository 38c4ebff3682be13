#include "transport/socket/telemetry_socket.hpp"

#include "transport/socket/counted_message.hpp"

namespace aortc {
namespace {

constexpr size_t kLargeBodyBytes = size_t{256} << 10, kMostQueuedLargeBytes = size_t{512} << 20;
std::atomic<size_t> queued_large_bytes = 0;

}  // namespace

TelemetrySocket::TelemetrySocket(zmq::context_t& context, const ServerLink& link)
    : socket_(context, zmq::socket_type::xpub, link.endpoint) {
  socket_->set(zmq::sockopt::sndhwm, 256);
  socket_->set(zmq::sockopt::maxmsgsize, int64_t{1024});  // a peer sends only handshakes and subscriptions
  if (link.curve) link.curve->apply(*socket_);
  socket_.open();
}

// libzmq reports only a topic's first subscriber and the departure of its last, so a set needs no counts.
bool TelemetrySocket::follow_subscribers() {
  constexpr size_t kMostNoticesAtOnce = 4096;
  bool changed = false;
  zmq::message_t notice;
  for (size_t count = 0; count < kMostNoticesAtOnce && socket_.try_receive(notice); ++count) {
    const std::string_view text = notice.to_string_view();
    if (text.starts_with('\0')) {
      changed |= subscriptions_.erase(std::string(text.substr(1))) > 0;
    } else if (text.starts_with('\1')) {
      changed |= subscriptions_.emplace(text.substr(1)).second;
    }
  }
  return changed;
}

bool TelemetrySocket::publish(std::string_view topic, std::string_view body) {
  const bool large = body.size() > kLargeBodyBytes;
  if (large && queued_large_bytes + body.size() > kMostQueuedLargeBytes) return false;
  zmq::message_t message =
      large ? counted_message<queued_large_bytes>(std::as_bytes(std::span(body))) : zmq::message_t(body);
  // With xpub_nodrop, one full queue makes libzmq refuse the message for all subscribers, which is the only
  // sign of a drop. A second send without it reaches the others.
  const auto send_topic = [&](bool all_or_none) {
    socket_->set(zmq::sockopt::xpub_nodrop, all_or_none);
    return zmq_send(socket_->handle(), topic.data(), topic.size(), ZMQ_DONTWAIT | ZMQ_SNDMORE) >= 0;
  };
  const bool reached_all = send_topic(true);
  if (reached_all || send_topic(false)) zmq_msg_send(message.handle(), socket_->handle(), ZMQ_DONTWAIT);
  return reached_all;
}

}  // namespace aortc
