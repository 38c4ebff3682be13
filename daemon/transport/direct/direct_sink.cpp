#include <poll.h>

#include "config/clock.hpp"
#include "daemon/transport/direct/direct_transport.hpp"
#include "daemon/transport/direct/switchboard.hpp"

namespace aortc::direct {
namespace {

size_t wire_bytes(const MessageHeader& shape) {
  return PartHead::kLongestBytes + sizeof shape +
         size_t{shape.width} * shape.height * value_bytes(shape.dtype);
}

// Every attached peer is sent every message, under PUSH too: taking turns would make a mirror miss steps.
class DirectSink final : public Sink {
 public:
  DirectSink(const ZmqLink& link, const MessageHeader& shape)
      : header_(link.header),
        role_(link.pattern == "push" ? Role::push : Role::pub),
        peers_(link.endpoint, role_, wire_bytes(shape), [this](size_t peer) { detach(peer); }) {}

  // It also reads what has come, since TCP discards unsent bytes when it is closed with unread ones.
  ~DirectSink() override {
    const int64_t end_ns = steady_ns() + kLingerMs * kMillisecondNs;
    pollfd wake{peers_.wake_fd(), POLLIN, 0};
    do {
      listen_to_peers(steady_ns());
    } while (has_backlog() && steady_ns() < end_ns && poll(&wake, 1, 1) >= 0);
  }

  // Refused only if nobody takes it, so that an onlooker cannot hold up the mirror.
  bool send(const MessageHeader& header, std::span<const std::byte> values) noexcept override {
    const Bytes header_bytes = std::as_bytes(std::span(&header, header_ ? 1 : 0));
    std::array<std::byte, PartHead::kLongestBytes> head{};
    const Connection::Pieces pieces{PartHead{.body_bytes = header_bytes.size() + values.size()}.write(head),
                                    header_bytes, values};
    bool taken = false;
    for (size_t peer = 0; peer < peers_.places(); ++peer) {
      if (!attached_[peer]) continue;
      const Connection::Sending sending = peers_[peer].send(pieces);
      if (sending == Connection::Sending::ended) peers_.drop(peer);
      taken |= sending == Connection::Sending::taken;
    }
    return taken;
  }

  PeerChange poll_peer() noexcept override {
    for (size_t peer = 0; peer < peers_.places(); ++peer) peers_[peer].flush();
    if (const int64_t now_ns = steady_ns(); peers_.survey_due(now_ns)) listen_to_peers(now_ns);
    // A mirror that was replaced between two calls has still been lost.
    if (std::exchange(loss_untold_, false)) return PeerChange::detached;
    if (joins_untold_ == 0) return PeerChange::none;
    --joins_untold_;
    told_attached_ = true;
    return PeerChange::attached;
  }

  int wake_fd() const noexcept override { return peers_.wake_fd(); }

 private:
  void listen_to_peers(int64_t now_ns) noexcept {
    const PeerSet readable = peers_.survey(now_ns);
    for (size_t peer = 0; peer < peers_.places(); ++peer) {
      if (readable[peer] && (peers_[peer].read().ended || !follow_dialogue(peer))) peers_.drop(peer);
    }
  }

  // False if the peer broke the protocol.
  bool follow_dialogue(size_t peer) noexcept {
    using enum Dialogue::Event;
    Dialogue& dialogue = peers_[peer].dialogue();
    for (auto event = dialogue.next(); event != starved; event = dialogue.next()) {
      if (event == broken) return false;
      if (event == ready && role_ == Role::push) attach(peer);
      if (event == subscribed || event == cancelled) note_topic(peer, dialogue.topic(), event == subscribed);
    }
    peers_[peer].flush();
    return true;
  }

  void note_topic(size_t peer, std::string_view topic, bool wanted) noexcept {
    if (!start_of_every_command(header_).starts_with(topic)) return;
    topics_[peer][topic.size()] = wanted;
    if (wanted) attach(peer);
    if (topics_[peer].none()) detach(peer);
  }

  void attach(size_t peer) noexcept {
    attached_[peer] = true;
    joins_untold_ = std::min(joins_untold_ + 1, kMostPeers);
  }

  void detach(size_t peer) noexcept {
    topics_[peer].reset();
    attached_[peer] = false;
    if (attached_.any()) return;
    joins_untold_ = 0;
    loss_untold_ |= std::exchange(told_attached_, false);
  }

  bool has_backlog() noexcept {
    for (size_t peer = 0; peer < peers_.places(); ++peer) {
      if (attached_[peer] && !peers_[peer].dialogue().outbox().empty()) return true;
    }
    return false;
  }

  const bool header_;
  const Role role_;
  Switchboard peers_;
  PeerSet attached_;
  std::array<std::bitset<kMagic.size() + 1>, kMostPeers> topics_;  // a bit for each beginning of the magic
  size_t joins_untold_ = 0;
  bool told_attached_ = false;
  bool loss_untold_ = false;
};

}  // namespace
}  // namespace aortc::direct

std::unique_ptr<aortc::Sink> aortc::make_direct_sink(const ZmqLink& link, const MessageHeader& shape) {
  return std::make_unique<direct::DirectSink>(link, shape);
}
