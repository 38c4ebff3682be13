#include <cstring>

#include "daemon/transport/zmq_transport.hpp"

namespace aortc {
namespace {

class ZmqSink : public Sink {
 public:
  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept final {
    const size_t header_bytes = header_ ? sizeof header : 0;
    zmq_msg_t message;
    if (zmq_msg_init_size(&message, header_bytes + values.size()) != 0) return false;
    auto* bytes = static_cast<std::byte*>(zmq_msg_data(&message));
    std::memcpy(bytes, &header, header_bytes);
    std::memcpy(bytes + header_bytes, values.data(), values.size());
    if (zmq_msg_send(&message, socket_->handle(), ZMQ_DONTWAIT) >= 0) return true;
    zmq_msg_close(&message);
    return false;
  }

  int wake_fd() const noexcept final { return socket_.wake_fd(); }

 protected:
  ZmqSink(zmq::context_t& context, zmq::socket_type type, const ZmqLink& link)
      : socket_(context, type, link.endpoint), header_(link.header) {
    socket_->set(zmq::sockopt::immediate, true);  // nothing is queued for an absent peer
    socket_->set(zmq::sockopt::sndhwm, kQueuedCommands);
    socket_->set(zmq::sockopt::maxmsgsize, int64_t{1024});  // a peer sends only handshakes and subscriptions
    socket_->set(zmq::sockopt::tcp_maxrt, kLongestUnacknowledgedMs);
  }

  Socket socket_;
  const bool header_;
};

// To its peers an XPUB is a PUB, but it shows us their subscriptions.
class PublishingSink final : public ZmqSink {
 public:
  PublishingSink(zmq::context_t& context, const ZmqLink& link)
      : ZmqSink(context, zmq::socket_type::xpub, link) {
    socket_->set(zmq::sockopt::xpub_verbose, true);  // every subscription, but only a topic's last departure
    socket_.open();
  }

  PeerChange poll_peer() noexcept override {
    if (!socket_.try_receive(notice_) || notice_.empty()) return PeerChange::none;
    const auto topic = notice_.to_string_view().substr(1);
    if (!start_of_every_command(header_).starts_with(topic)) return PeerChange::none;

    const unsigned bit = 1U << topic.size();
    if (*notice_.data<char>() == 1) {
      // A refusal tells us that the queue is full, but an onlooker's must not hold up the mirror.
      const int refuse_when_full = topics_ == 0 ? 1 : 0;
      zmq_setsockopt(socket_->handle(), ZMQ_XPUB_NODROP, &refuse_when_full, sizeof refuse_when_full);
      topics_ |= bit;
      return PeerChange::attached;
    }
    if (*notice_.data<char>() != 0 || (topics_ & bit) == 0) return PeerChange::none;
    topics_ &= ~bit;
    return topics_ == 0 ? PeerChange::detached : PeerChange::none;
  }

 private:
  zmq::message_t notice_;
  unsigned topics_ = 0;  // a bit for each prefix of the magic that somebody subscribes to
};

// Being unable to send may only mean a full queue, and a disconnection may be a stranger's. Both together
// mean that the mirror has gone.
class PushingSink final : public ZmqSink {
 public:
  PushingSink(zmq::context_t& context, const ZmqLink& link)
      : ZmqSink(context, zmq::socket_type::push, link), watch_(context, socket_) {
    socket_.open();
  }

  PeerChange poll_peer() noexcept override {
    for (auto change = watch_.poll(); change != ConnectionWatch::Change::none; change = watch_.poll()) {
      (change == ConnectionWatch::Change::connected ? joined_ : left_) = true;
    }
    int events = 0;
    size_t size = sizeof events;
    zmq_getsockopt(socket_->handle(), ZMQ_EVENTS, &events, &size);
    const bool writable = (events & ZMQ_POLLOUT) != 0;
    if (writable && joined_) {
      attached_ = true;
      joined_ = left_ = false;
      return PeerChange::attached;
    }
    if (writable || !left_ || !attached_) return PeerChange::none;
    attached_ = false;
    return PeerChange::detached;
  }

 private:
  ConnectionWatch watch_;
  bool attached_ = false;
  bool joined_ = false;  // since the last `attached`
  bool left_ = false;
};

}  // namespace

std::unique_ptr<Sink> make_zmq_sink(zmq::context_t& context, const ZmqLink& link) {
  if (link.pattern == "push") return std::make_unique<PushingSink>(context, link);
  return std::make_unique<PublishingSink>(context, link);
}

}  // namespace aortc
