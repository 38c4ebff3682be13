// The FrameOutput of a ZeroMQ source: a PUB, for every loop that subscribes, or a PUSH, on the direct
// transport.
#include <sys/socket.h>

#include <cerrno>

#include "client/driver/descriptor_wait.hpp"
#include "client/driver/driver_links.hpp"
#include "transport/direct/connection_set.hpp"
#include "transport/zmq/common/sink_rules.hpp"

namespace aortc::driver {
namespace {

// No thread would send the rest of a frame after the call, so the call waits for a daemon that is reading.
// One that takes nothing for this long has stalled: the rest is queued, and later frames are dropped until it
// has left.
constexpr int64_t kStalledAfterNs = 100 * kMillisecondNs;
// A handshake takes several turns, and a slow camera's next call might come after the daemon has given up.
constexpr int64_t kHandshakeWaitNs = 10 * kMillisecondNs;

class SocketOutput final : public FrameOutput {
 public:
  SocketOutput(const PeerSocket& socket, const MessageHeader& shape, bool spin)
      : header_(socket.header),
        publishes_(socket.subscribed),
        spin_(spin),
        peers_(socket.endpoint, publishes_ ? direct::Role::pub : direct::Role::push,
               direct::PartHead::kLongestBytes + sizeof shape + array_bytes(shape),
               direct::ZmtpSession::kLargestNoticeBytes, [this](size_t peer) { forget(peer); }),
        subscriptions_(peers_.places(), Subscriptions(header_)) {}

  ~SocketOutput() override {
    if (listeners_.any()) wait_for_listeners(steady_ns() + kLingerMs * kMillisecondNs);
  }

  bool takes_slices() const noexcept override { return header_; }

  // Peers come and go between frames, so that none gets half of one, and no frame waits for that work.
  bool send(const MessageHeader& header, std::span<const std::byte> values) override {
    if (listeners_.none() && header.first_row == 0) admit_first_listener();
    const direct::Bytes header_bytes = std::as_bytes(std::span(&header, header_ ? 1 : 0));
    std::array<std::byte, direct::PartHead::kLongestBytes> head{};
    const direct::Connection::Pieces message{
        direct::PartHead{.body_bytes = header_bytes.size() + values.size()}.write(head), header_bytes,
        values};
    bool taken = false;
    for (size_t peer = 0; peer < peers_.places() && (publishes_ || !taken); ++peer) {
      if (listeners_[peer] && send_to(peer, message)) taken = true;
    }
    if (header.first_row + header.rows == header.height) serve_peers_if_due();
    return taken;
  }

  bool wait(int64_t deadline_ns) override { return wait_for_listeners(deadline_ns); }

 private:
  bool wait_for_listeners(int64_t deadline_ns) noexcept {
    for (serve_peers_if_due(); listeners_.none() || has_queued_bytes(); serve_peers(steady_ns())) {
      const int64_t left_ns = deadline_ns - steady_ns();
      if (left_ns <= 0 || !sleep_on(peers_.wake_fd(), POLLIN, left_ns)) return false;
    }
    return true;
  }

  bool has_queued_bytes() noexcept {
    bool queued = false;
    for (size_t peer = 0; peer < peers_.places(); ++peer) {
      if (!listeners_[peer]) continue;
      peers_[peer].flush();
      queued = queued || !peers_[peer].session().outbox().empty();
    }
    return queued;
  }

  void admit_first_listener() noexcept {
    const bool had_peer = peers_.connected().any();
    serve_peers(steady_ns());
    const int64_t end_ns = steady_ns() + kHandshakeWaitNs;
    while (!had_peer && peers_.connected().any() && listeners_.none()) {
      const int64_t left_ns = end_ns - steady_ns();
      if (left_ns <= 0) return;
      sleep_on(peers_.wake_fd(), POLLIN, left_ns);
      serve_peers(steady_ns());
    }
  }

  // The pixels go from the caller's memory to the kernel, however many calls that takes. Connection::send
  // would copy what the first call leaves.
  bool send_to(size_t peer, direct::Connection::Pieces rest) noexcept {
    direct::Connection& connection = peers_[peer];
    connection.flush();
    if (!connection.session().outbox().empty()) return false;
    for (int64_t stalled_ns = INT64_MAX; !rest.back().empty();) {
      if (write_some(connection.descriptor(), rest)) {
        stalled_ns = INT64_MAX;
        continue;
      }
      if (errno != EAGAIN && errno != EINTR && errno != ENOBUFS && errno != ENOMEM) {
        peers_.drop(peer);
        return false;
      }
      const int64_t now_ns = steady_ns();
      stalled_ns = std::min(stalled_ns, now_ns + kStalledAfterNs);
      if (now_ns >= stalled_ns) return connection.send(rest) == direct::Connection::Sending::taken;
      if (!spin_) sleep_on(connection.descriptor(), POLLOUT, stalled_ns - now_ns);
    }
    return true;
  }

  // Takes what was written off the front of `rest`. False leaves the reason in errno.
  static bool write_some(int socket, direct::Connection::Pieces& rest) noexcept {
    std::array<iovec, std::tuple_size_v<direct::Connection::Pieces>> places{};
    for (size_t at = 0; at < rest.size(); ++at)
      places[at] = {const_cast<std::byte*>(rest[at].data()), rest[at].size()};
    const msghdr request{.msg_iov = places.data(), .msg_iovlen = places.size()};
    const ssize_t result = sendmsg(socket, &request, MSG_NOSIGNAL);
    if (result < 0) return false;
    auto written_bytes = static_cast<size_t>(result);
    for (direct::Bytes& piece : rest) {
      const size_t gone_bytes = std::min(written_bytes, piece.size());
      piece = piece.subspan(gone_bytes);
      written_bytes -= gone_bytes;
    }
    return true;
  }

  void serve_peers_if_due() noexcept {
    if (const int64_t now_ns = steady_ns(); peers_.poll_due(now_ns)) serve_peers(now_ns);
  }

  void serve_peers(int64_t now_ns) noexcept {
    const direct::PeerSet readable = peers_.poll_events(now_ns);
    for (size_t peer = 0; readable.any() && peer < peers_.places(); ++peer) {
      if (readable[peer] && (peers_[peer].read().ended || !parse(peer))) peers_.drop(peer);
    }
  }

  // False if the peer has broken the protocol.
  bool parse(size_t peer) noexcept {
    using enum direct::ZmtpSession::Event;
    direct::ZmtpSession& session = peers_[peer].session();
    for (auto event = session.next(); event != needs_bytes; event = session.next()) {
      if (event == broken) return false;
      if (event == subscribed || event == cancelled)
        subscriptions_[peer].note(session.topic(), event == subscribed);
    }
    peers_[peer].flush();
    listeners_[peer] = publishes_ ? subscriptions_[peer].cover_commands() : !session.in_handshake();
    return true;
  }

  void forget(size_t peer) noexcept {
    subscriptions_[peer].clear();
    listeners_[peer] = false;
  }

  const bool header_, publishes_, spin_;
  direct::ConnectionSet peers_;
  std::vector<Subscriptions> subscriptions_;
  direct::PeerSet listeners_;  // the peers that take frames
};

}  // namespace

std::unique_ptr<FrameOutput> open_socket_output(const LinkSetup& setup) {
  return std::make_unique<SocketOutput>(setup.socket.value(), setup.shape, setup.spin);
}

}  // namespace aortc::driver
