#include <cstring>

#include "transport/zmq/common/half_close.hpp"
#include "transport/zmq/common/sink_rules.hpp"
#include "transport/zmq/libzmq_transport.hpp"
#include "transport/zmq/message_pool.hpp"
#include "transport/zmq/peer_gate.hpp"

namespace aortc {
namespace {

// A peer that floods us must not keep the loop from its frames.
constexpr int kMostMessagesPerPoll = 64;
// The pool is larger than the queue, because libzmq also holds the command that it is writing.
constexpr size_t kSpareMessages = 4;

// A PUSH, or an XPUB, which to its peers is a PUB but shows us their subscriptions and reports.
class ZmqSink final : public Sink {
 public:
  ZmqSink(const ZmqOptions& options, const MessageHeader& shape)
      : header_(options.header),
        publishes_(options.pattern == "pub"),
        carries_reports_(options.carries_reports()),
        hidden_commands_(commands_hidden_in_stock_peer(options, shape)),
        commands_in_peer_process_(commands_in_stock_process(options, shape)),
        commands_(kQueuedCommands + kSpareMessages, sizeof shape + array_bytes(shape)),
        socket_(context_, publishes_ ? zmq::socket_type::xpub : zmq::socket_type::push, options.endpoint),
        gate_(context_, socket_, options.server()),
        subscriptions_(options.header) {
    socket_->set(zmq::sockopt::immediate, true);  // nothing is queued for an absent peer
    socket_->set(zmq::sockopt::sndhwm, kQueuedCommands);
    socket_->set(zmq::sockopt::maxmsgsize, static_cast<int64_t>(largest_report_bytes(shape)));
    socket_->set(zmq::sockopt::tcp_maxrt, kLongestUnacknowledgedMs);
    if (publishes_) {
      socket_->set(zmq::sockopt::xpub_nodrop, true);
      socket_->set(zmq::sockopt::xpub_verbose, true);  // the last peer's subscription may still be on record
    }
    socket_.open();
  }

  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    gate_.poll_if_stale();
    if (!attached_ || gate_.ended()) return false;
    const size_t header_bytes = header_ ? sizeof header : 0;
    zmq_msg_t message;
    if (!commands_.lend(message, header_bytes + values.size())) return false;
    auto* bytes = static_cast<std::byte*>(zmq_msg_data(&message));
    std::memcpy(bytes, &header, header_bytes);
    std::memcpy(bytes + header_bytes, values.data(), values.size());
    if (zmq_msg_send(&message, socket_->handle(), ZMQ_DONTWAIT) >= 0) return true;
    zmq_msg_close(&message);
    return false;
  }

  PeerChange poll_peer() noexcept override {
    if (attached_ && std::exchange(report_pending_, false)) return PeerChange::reported;
    gate_.poll_events(attached_);
    if (gate_.take_turned_away()) return PeerChange::turned_away;
    // Messages are read first, so that the loop gets a peer's last reports before its departure.
    const std::optional<PeerChange> change = publishes_ ? read_messages() : notice_puller();
    if (change) return *change;
    if (attached_ && !gate_.ended()) return PeerChange::none;
    if (gate_.ended()) {
      subscriptions_.clear();
      report_pending_ = false;
    }
    gate_.reopen();
    return std::exchange(attached_, false) ? PeerChange::detached : PeerChange::none;
  }

  int wake_fd() const noexcept override { return gate_.wake_fd(); }
  bool carries_reports() const noexcept override { return carries_reports_; }
  std::span<const std::byte> report() const noexcept override {
    return {report_.data<std::byte>(), report_.size()};
  }
  bool drained() noexcept override {
    return commands_.all_returned() && socket_drained(gate_.descriptor(), socket_.endpoint().is_tcp());
  }
  size_t hidden_commands() const noexcept override { return hidden_commands_; }
  bool peer_mixes_connections() const noexcept override { return !socket_.endpoint().bind; }
  size_t commands_in_peer_process() const noexcept override { return commands_in_peer_process_; }
  void finish_sending() noexcept override {
    half_close_.emplace(gate_.descriptor(), socket_.endpoint().is_tcp());
  }
  bool peer_read_everything() const noexcept override {
    return half_close_ && half_close_->peer_read_everything();
  }

 private:
  // Returns nothing once no message waits.
  std::optional<PeerChange> read_messages() noexcept {
    for (int count = 0; count < kMostMessagesPerPoll; ++count) {
      if (!socket_.try_receive(message_)) return std::nullopt;
      // A message may arrive before the event for its connection's handshake.
      if (!gate_.admitted()) gate_.poll_events(false);
      const bool later_part = std::exchange(more_parts_, message_.more());
      if (later_part || message_.empty() || !gate_.messages_trusted()) continue;
      if (const PeerChange change = take_message(); change != PeerChange::none) return change;
    }
    return PeerChange::none;
  }

  PeerChange take_message() noexcept {
    const std::string_view text = message_.to_string_view();
    if (text[0] != 0 && text[0] != 1) {
      if (!carries_reports_) return PeerChange::none;
      report_.swap(message_);
      report_pending_ = !attached_;
      return attached_ ? PeerChange::reported : PeerChange::none;
    }
    subscriptions_.note(text.substr(1), text[0] == 1);
    if (subscriptions_.cover_commands() == attached_) return PeerChange::none;
    if (attached_) {
      gate_.dismiss();  // commands may still be queued for this connection
      return PeerChange::none;
    }
    attached_ = true;
    return PeerChange::attached;
  }

  std::optional<PeerChange> notice_puller() noexcept {
    // Reading ZMQ_EVENTS also makes the socket adopt its new connection, and clears its descriptor.
    int events = 0;
    size_t size = sizeof events;
    zmq_getsockopt(socket_->handle(), ZMQ_EVENTS, &events, &size);
    if (attached_ || !gate_.admitted() || gate_.ended() || (events & ZMQ_POLLOUT) == 0) return std::nullopt;
    attached_ = true;
    return PeerChange::attached;
  }

  const bool header_, publishes_, carries_reports_;
  const size_t hidden_commands_, commands_in_peer_process_;
  MessagePool commands_;
  zmq::context_t context_;  // its own, since a context has only one place for ZAP requests
  Socket socket_;
  PeerGate gate_;
  Subscriptions subscriptions_;
  zmq::message_t message_, report_;
  bool attached_ = false;
  bool report_pending_ = false;  // a report came before the subscription
  bool more_parts_ = false;
  std::optional<HalfClose> half_close_;
};

}  // namespace

std::unique_ptr<Sink> make_zmq_sink(const ZmqOptions& options, const MessageHeader& shape) {
  return std::make_unique<ZmqSink>(options, shape);
}

}  // namespace aortc
