#include <poll.h>

#include <cstring>

#include "base/clock.hpp"
#include "transport/direct/connection_set.hpp"
#include "transport/direct/direct_transport.hpp"
#include "transport/zmq/common/half_close.hpp"
#include "transport/zmq/common/sink_rules.hpp"

namespace aortc::direct {
namespace {

size_t wire_bytes(const MessageHeader& shape) {
  return PartHead::kLongestBytes + sizeof shape + array_bytes(shape);
}

// Several connections may be shaking hands. The first that is ready for commands attaches, and has the
// endpoint to itself until it ends.
class DirectSink final : public Sink {
 public:
  DirectSink(const ZmqOptions& options, const MessageHeader& shape)
      : header_(options.header),
        tcp_(options.endpoint.is_tcp()),
        dials_(!options.endpoint.bind),
        carries_reports_(options.carries_reports()),
        hidden_commands_(commands_hidden_in_stock_peer(options, shape)),
        commands_in_peer_process_(commands_in_stock_process(options, shape)),
        role_(options.pattern == "push" ? Role::push : Role::pub),
        peers_(options.endpoint, role_, wire_bytes(shape), largest_report_bytes(shape),
               [this](size_t peer) { forget(peer); }),
        states_(peers_.places(), PeerState{Subscriptions(options.header)}) {
    for (PeerState& state : states_)
      state.early_report.reserve(carries_reports_ ? largest_report_bytes(shape) : 0);
  }

  // The destructor lets the outbox drain. It also reads what has come, since TCP discards unsent bytes when
  // it is closed with unread ones.
  ~DirectSink() override {
    const int64_t end_ns = steady_ns() + kLingerMs * kMillisecondNs;
    pollfd wake{peers_.wake_fd(), POLLIN, 0};
    while (attached_ && steady_ns() < end_ns) {
      expect_report();
      if (poll_peer() != PeerChange::none) continue;
      if (!attached_ || peers_[*attached_].session().outbox().empty()) return;
      poll(&wake, 1, 1);
    }
  }

  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    if (!attached_) return false;
    const Bytes header_bytes = std::as_bytes(std::span(&header, header_ ? 1 : 0));
    std::array<std::byte, PartHead::kLongestBytes> head{};
    const Connection::Sending sending = peers_[*attached_].send(
        {PartHead{.body_bytes = header_bytes.size() + values.size()}.write(head), header_bytes, values});
    cannot_send_ |= sending == Connection::Sending::ended;
    if (sending != Connection::Sending::taken) return false;
    sent_sequence_ = header.sequence;
    return true;
  }

  PeerChange poll_peer() noexcept override {
    if (attached_) peers_[*attached_].flush();
    if (const PeerChange change = next_change(); change != PeerChange::none) return change;
    read_sockets();
    return next_change();
  }

  int wake_fd() const noexcept override { return peers_.wake_fd(); }
  const PeerRefusal* take_refusal() noexcept override { return peers_.take_refusal(); }
  bool carries_reports() const noexcept override { return carries_reports_; }
  void expect_report() noexcept override { read_asked_ = true; }
  std::span<const std::byte> report() const noexcept override { return report_; }
  bool drained() noexcept override {
    if (!attached_) return false;
    Connection& connection = peers_[*attached_];
    return connection.session().outbox().empty() && socket_drained(connection.descriptor(), tcp_);
  }
  size_t hidden_commands() const noexcept override { return hidden_commands_; }
  bool peer_mixes_connections() const noexcept override { return dials_; }
  size_t commands_in_peer_process() const noexcept override { return commands_in_peer_process_; }
  void finish_sending() noexcept override {
    if (attached_) half_close_.emplace(peers_[*attached_].descriptor(), tcp_);
  }
  bool peer_read_everything() const noexcept override {
    return half_close_ && half_close_->peer_read_everything();
  }

 private:
  struct PeerState {
    Subscriptions subscriptions;
    std::vector<std::byte> early_report;  // the peer's last report before it attached
  };

  // The socket is read on every turn while a report is outstanding, since its arrival would otherwise keep
  // waking the loop until the next poll_events(). Once it has come, the turn that takes the next frame makes
  // no system call here.
  void read_sockets() noexcept {
    PeerSet readable;
    if (const int64_t now_ns = steady_ns(); peers_.poll_due(now_ns)) {
      readable = peers_.poll_events(now_ns);
    } else if (attached_) {
      readable[*attached_] = read_asked_ || (reported_sequence_ && *reported_sequence_ != sent_sequence_);
    }
    if (attached_ && cannot_send_) readable.set(*attached_);
    read_asked_ = false;
    for (size_t peer = 0; readable.any() && peer < peers_.places(); ++peer) {
      if (!readable[peer]) continue;
      const Connection::Reading reading = peers_[peer].read();
      unparsed_[peer] = reading.bytes > 0;
      read_asked_ |= !reading.drained;
      // A peer that takes no more is kept until its last reports are read.
      if (reading.ended || (attached_ == peer && cannot_send_ && reading.bytes == 0)) peers_.drop(peer);
    }
  }

  PeerChange next_change() noexcept {
    if (std::exchange(early_report_pending_, false)) return accept_report(states_[*attached_].early_report);
    for (size_t peer = 0; !loss_pending_ && unparsed_.any() && peer < peers_.places(); ++peer) {
      if (const PeerChange change = parse(peer); change != PeerChange::none) return change;
    }
    if (std::exchange(loss_pending_, false)) return PeerChange::detached;
    return peers_.take_turned_away() ? PeerChange::turned_away : PeerChange::none;
  }

  // Parses the peer's inbox up to the first change that the loop must know of.
  PeerChange parse(size_t peer) noexcept {
    using enum ZmtpSession::Event;
    ZmtpSession& session = peers_[peer].session();
    PeerState& state = states_[peer];
    while (unparsed_[peer]) {
      const ZmtpSession::Event event = session.next();
      if (event == needs_bytes) {
        unparsed_[peer] = false;
        peers_[peer].flush();
      } else if (event == broken) {
        peers_.drop(peer);
      } else if (event == ready) {
        if (role_ == Role::push) return attach(peer);
      } else if (event == upstream && carries_reports_) {
        if (attached_) return accept_report(session.upstream());
        state.early_report.assign(session.upstream().begin(), session.upstream().end());
      } else if (event == subscribed || event == cancelled) {
        state.subscriptions.note(session.topic(), event == subscribed);
        if (!attached_ && state.subscriptions.cover_commands()) return attach(peer);
        // A peer that unsubscribes loses its connection, since commands may still be queued on it.
        if (attached_ && !state.subscriptions.cover_commands()) peers_.drop(peer);
      }
    }
    return PeerChange::none;
  }

  PeerChange attach(size_t peer) noexcept {
    peers_.reserve_for(peer);
    peers_[peer].flush();
    attached_ = peer;
    early_report_pending_ = !states_[peer].early_report.empty();
    return PeerChange::attached;
  }

  PeerChange accept_report(Bytes report) noexcept {
    report_ = report;
    if (MessageHeader header; report.size() >= sizeof header) {
      std::memcpy(&header, report.data(), sizeof header);
      reported_sequence_ = header.sequence;
    }
    return PeerChange::reported;
  }

  void forget(size_t peer) noexcept {
    states_[peer].subscriptions.clear();
    states_[peer].early_report.clear();
    unparsed_[peer] = false;
    if (attached_ != peer) return;
    attached_.reset();
    reported_sequence_.reset();
    sent_sequence_ = 0;
    cannot_send_ = false;
    loss_pending_ = true;
  }

  const bool header_, tcp_, dials_, carries_reports_;
  const size_t hidden_commands_, commands_in_peer_process_;
  const Role role_;
  ConnectionSet peers_;
  std::vector<PeerState> states_;
  PeerSet unparsed_;  // the peers whose inboxes may hold more
  std::optional<size_t> attached_;
  Bytes report_;
  uint64_t sent_sequence_ = 0;
  std::optional<uint64_t> reported_sequence_;  // none from a silent peer
  bool read_asked_ = false;
  bool cannot_send_ = false;
  bool early_report_pending_ = false;
  bool loss_pending_ = false;
  std::optional<HalfClose> half_close_;
};

}  // namespace
}  // namespace aortc::direct

std::unique_ptr<aortc::Sink> aortc::make_direct_sink(const ZmqOptions& options, const MessageHeader& shape) {
  return std::make_unique<direct::DirectSink>(options, shape);
}
