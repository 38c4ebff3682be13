#include "transport/direct/connection_set.hpp"

#include <spdlog/fmt/fmt.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <cstring>

#include "base/clock.hpp"
#include "transport/direct/stream_socket.hpp"
#include "transport/zmq/common/zmq_options.hpp"

namespace aortc::direct {
namespace {

constexpr int64_t kPollEveryNs = kMillisecondNs;
constexpr int64_t kTickNs = 100 * kMillisecondNs;
constexpr int64_t kLongestHandshakeNs = 5 * kSecondNs;
constexpr int64_t kStuckAfterNs = kSecondNs;
constexpr size_t kLargestBacklogBytes = size_t{8} << 20;

// These epoll tags follow those of the peers, which are their indices.
constexpr uint32_t kListenerTag = kMostPeers;
constexpr uint32_t kTimerTag = kMostPeers + 1;
constexpr uint32_t kLookupTag = kMostPeers + 2;

bool watch(const Descriptor& epoll, int operation, const Descriptor& watched, uint32_t events, uint32_t tag) {
  epoll_event interest{.events = events, .data = {.u32 = tag}};
  return epoll_ctl(epoll.get(), operation, watched.get(), &interest) == 0;
}

}  // namespace

ConnectionSet::ConnectionSet(const Endpoint& endpoint, Role role, size_t largest_sent_bytes,
                             size_t largest_received_bytes, std::function<void(size_t)> on_drop)
    : allow_(endpoint.allow),
      role_(role),
      largest_sent_bytes_(largest_sent_bytes),
      on_drop_(std::move(on_drop)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
  if (!endpoint.bind) fixed_route_ = fixed_route(endpoint);
  if (!endpoint.bind && !fixed_route_) lookup_.emplace(endpoint);
  if (!epoll_ || !timer_ || !watch(epoll_, EPOLL_CTL_ADD, timer_, EPOLLIN, kTimerTag) ||
      (lookup_ && !watch(epoll_, EPOLL_CTL_ADD, lookup_->answered(), EPOLLIN, kLookupTag)))
    endpoint.fail(fmt::format("cannot watch {}: {}", endpoint.address, std::strerror(errno)));
  const size_t backlog_bytes =
      std::max(2 * largest_sent_bytes, std::min(kQueuedCommands * largest_sent_bytes, kLargestBacklogBytes));
  for (uint32_t peer = 0; peer < (endpoint.bind ? kMostPeers : 1); ++peer)
    connections_.emplace_back(ZmtpSession(role, largest_received_bytes, backlog_bytes), epoll_.get(), peer);
  if (endpoint.bind) {
    listen(endpoint);
  } else {
    redial(steady_ns());
  }
}

void ConnectionSet::listen(const Endpoint& endpoint) {
  const Address address = listening_address(endpoint);
  listener_family_ = address.family();
  claim_.bind(endpoint, [&] {
    listener_ = listen_at(address);
    return listener_ && watch(epoll_, EPOLL_CTL_ADD, listener_, EPOLLIN, kListenerTag);
  });
}

PeerSet ConnectionSet::poll_events(int64_t now_ns) noexcept {
  next_poll_ns_ = now_ns + kPollEveryNs;
  std::array<epoll_event, kLookupTag + 1> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  PeerSet readable;
  bool connection_waits = false;
  bool ticked = false;
  bool looked_up = false;
  bool reservation_ends = false;
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    const uint32_t tag = event.data.u32;
    connection_waits |= tag == kListenerTag;
    ticked |= tag == kTimerTag;
    looked_up |= tag == kLookupTag;
    if (tag >= kMostPeers) continue;
    if ((event.events & EPOLLOUT) != 0) connections_[tag].flush();
    readable[tag] = (event.events & (EPOLLIN | EPOLLERR | EPOLLHUP)) != 0;
    reservation_ends |= reserved_ == tag && (event.events & (EPOLLRDHUP | EPOLLERR | EPOLLHUP)) != 0;
  }
  if (ticked) tick(readable, now_ns);
  if (looked_up) take_lookup(now_ns);
  // The successor of a peer that has hung up waits until that peer's last bytes are read.
  if (connection_waits && !reservation_ends) accept(now_ns);
  for (size_t peer = 0; peer < places(); ++peer) {
    if (deadline_ns(peer)) ask_for_tick();
  }
  return readable & connected_;
}

void ConnectionSet::drop(size_t peer) noexcept {
  Connection& connection = connections_[peer];
  if (const auto& refusal = connection.session().refusal())
    refusals_.note(*refusal, connection.descriptor(), steady_ns());
  connection.close();
  connected_[peer] = false;
  if (reserved_ == peer) reserved_.reset();
  if (!listener_) ask_for_tick();
  on_drop_(peer);
}

void ConnectionSet::reserve_for(size_t peer) noexcept {
  reserved_ = peer;
  for (size_t other = 0; other < places(); ++other) {
    if (other == peer || !connected_[other]) continue;
    drop(other);
    turned_away_ = true;
  }
}

void ConnectionSet::accept(int64_t now_ns) noexcept {
  Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) {
    // When descriptors run out, the connection stays in the listener's queue and would keep the loop from
    // ever sleeping.
    if (errno != EAGAIN) watch_listener(false);
    return;
  }
  if (!allow_.admits_peer_of(socket.get())) {
    // A peer that has already hung up has no address to check.
    if (is_connected(socket.get()))
      refusals_.note({.cause = PeerRefusal::Cause::not_allowed}, socket.get(), now_ns);
    return;
  }
  if (reserved_) {
    turned_away_ = true;  // a stock peer redials after a plain close, but not after an ERROR command
    return;
  }
  const auto peer = find_place(now_ns);
  if (!peer)
    return refusals_.note({.cause = PeerRefusal::Cause::too_many, .limit = places()}, socket.get(), now_ns);
  tune_connection(socket, listener_family_, largest_sent_bytes_);
  connected_[*peer] = connections_[*peer].open(std::move(socket), ZmtpSession::Side::accepted, now_ns);
}

// Names are looked up for every attempt, since a peer that has gone may come back at another address.
void ConnectionSet::redial(int64_t now_ns) noexcept {
  if (fixed_route_) dial(*fixed_route_, now_ns);
  if (lookup_) lookup_->ask();
}

void ConnectionSet::take_lookup(int64_t now_ns) noexcept {
  const RouteSearch* search = lookup_ ? lookup_->take_answer() : nullptr;
  if (search == nullptr) return;
  const bool was_missing = std::exchange(name_missing_, !search->route);
  if (search->route) return dial(*search->route, now_ns);
  ask_for_tick();
  if (was_missing) return;
  PeerRefusal refusal{.cause = PeerRefusal::Cause::no_address};
  refusal.set_found(search->missing_name);
  refusals_.note(refusal, -1, now_ns);
}

// The greeting waits in the outbox until TCP has connected.
void ConnectionSet::dial(const Route& route, int64_t now_ns) noexcept {
  ask_for_tick();
  if (Descriptor socket = connect_by(route, largest_sent_bytes_))
    connected_[0] = connections_[0].open(std::move(socket), ZmtpSession::Side::dialled, now_ns);
}

// Returns a free place, or else drops a peer that is stuck and returns its place. A peer can be stuck in its
// handshake, in a message, or on a sink without having attached.
std::optional<size_t> ConnectionSet::find_place(int64_t now_ns) noexcept {
  for (size_t peer = 0; peer < places(); ++peer) {
    if (!connected_[peer]) return peer;
  }
  for (size_t peer = 0; peer < places(); ++peer) {
    const ZmtpSession& session = connections_[peer].session();
    const bool unfinished = session.in_handshake() || session.mid_message();
    const bool stuck = receives_messages(role_)
                           ? unfinished && now_ns - connections_[peer].last_read_ns() >= kStuckAfterNs
                           : now_ns - connections_[peer].opened_ns() >= kStuckAfterNs;
    if (!stuck) continue;
    drop(peer);
    return peer;
  }
  return std::nullopt;
}

void ConnectionSet::watch_listener(bool watched) noexcept {
  watch(epoll_, EPOLL_CTL_MOD, listener_, watched ? uint32_t{EPOLLIN} : 0, kListenerTag);
  if (!watched) ask_for_tick();
}

std::optional<int64_t> ConnectionSet::deadline_ns(size_t peer) noexcept {
  if (!connected_[peer]) return std::nullopt;
  Connection& connection = connections_[peer];
  if (connection.session().in_handshake()) return connection.opened_ns() + kLongestHandshakeNs;
  const int64_t time_to_live_ns = connection.session().time_to_live_ns();
  return time_to_live_ns > 0 ? std::optional(connection.last_read_ns() + time_to_live_ns) : std::nullopt;
}

void ConnectionSet::tick(PeerSet readable, int64_t now_ns) noexcept {
  uint64_t expirations = 0;
  if (read(timer_.get(), &expirations, sizeof expirations) < 0) return;
  tick_asked_ = false;
  for (size_t peer = 0; peer < places(); ++peer) {
    // A heartbeat that lies unread shows that this loop was late, not the peer.
    if (readable[peer] && !connections_[peer].session().in_handshake()) continue;
    if (const auto due_ns = deadline_ns(peer); !due_ns || now_ns < *due_ns) continue;
    if (const int socket = connections_[peer].descriptor();
        connections_[peer].session().in_handshake() && is_connected(socket)) {
      refusals_.note({.cause = PeerRefusal::Cause::no_handshake, .limit = kLongestHandshakeNs / kSecondNs},
                     socket, now_ns);
    }
    drop(peer);
  }
  if (listener_) {
    watch_listener(true);
  } else if (connected_.none()) {
    redial(now_ns);
  }
}

void ConnectionSet::ask_for_tick() noexcept {
  if (std::exchange(tick_asked_, true)) return;
  const itimerspec once{.it_value = {.tv_nsec = kTickNs}};
  timerfd_settime(timer_.get(), 0, &once, nullptr);
}

}  // namespace aortc::direct
