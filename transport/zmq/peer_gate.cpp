#include "transport/zmq/peer_gate.hpp"

#include <fcntl.h>
#include <spdlog/fmt/fmt.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cstring>

#include "base/clock.hpp"

namespace aortc {
namespace {

// How long a chosen connection has to attach, before another may take its place.
constexpr int64_t kTimeToAttachNs = 500 * kMillisecondNs;
constexpr int kLongestHandshakeMs = 5000;
constexpr int kRedialAfterMs = 100;
constexpr int kMostCopyRounds = 4;
// The gate allocates only if more connections than this are open at once.
constexpr size_t kUsualMostConnections = 64;

}  // namespace

PeerGate::PeerGate(zmq::context_t& context, Socket& socket, ServerLink server)
    : server_(std::move(server)),
      socket_(socket),
      watch_(context, socket),
      zap_socket_(open_zap_socket(context)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      redial_timer_(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
  for (const int descriptor :
       {socket.wake_fd(), watch_.wake_fd(), zap_socket_.get(zmq::sockopt::fd), redial_timer_.get()}) {
    epoll_event interest{.events = EPOLLIN, .data = {.fd = descriptor}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &interest) != 0)
      server_.endpoint.fail(
          fmt::format("cannot watch {}: {}", server_.endpoint.address, std::strerror(errno)));
  }
  connections_.reserve(kUsualMostConnections);
  requests_.reserve(kUsualMostConnections);
  socket->set(zmq::sockopt::handshake_ivl, kLongestHandshakeMs);
  socket->set(zmq::sockopt::reconnect_ivl, kRedialAfterMs);
  if (server_.endpoint.bind) socket->set(zmq::sockopt::zap_domain, server_.endpoint.section);
  if (server_.curve) server_.curve->apply(*socket);
}

void PeerGate::poll_events(bool attached) noexcept {
  polled_ns_ = steady_ns();
  std::array<epoll_event, 4> events{};
  const int count = epoll_wait(epoll_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0)))
    changes_unread_ |= event.data.fd != socket_.wake_fd();
  if (!std::exchange(changes_unread_, false)) return;

  // Requests are read first, so that the connection behind each is known by the time it is answered.
  while (auto request = ZapRequest::receive(zap_socket_)) {
    if (request->satisfies(server_)) {
      requests_.push_back(std::move(*request));
    } else {
      request->answer(zap_socket_, false);
    }
  }
  read_changes();
  for (int round = 0; round < kMostCopyRounds && copy_descriptors(); ++round) read_changes();
  for (Connection& connection : connections_) {
    changes_unread_ |= !connection.copy_tried;
    if (connection.copy_verified && connection.state == Connection::State::undecided)
      choose_or_shut(connection, attached);
  }
  // The remaining requests came from connections that were shut down.
  if (connections_.empty() || (admitted_ && !ended_)) requests_.clear();
  if (uint64_t expirations = 0; read(redial_timer_.get(), &expirations, sizeof expirations) > 0) {
    hung_up_ = false;
    socket_.dial();
  }
}

void PeerGate::poll_if_stale() noexcept {
  if (!server_.endpoint.bind && steady_ns() - polled_ns_ > kRedialAfterMs * kMillisecondNs / 2)
    poll_events(true);
}

int PeerGate::descriptor() const noexcept {
  const auto found = std::ranges::find(connections_, Connection::State::chosen, &Connection::state);
  return found != connections_.end() ? found->copy.get() : -1;
}

void PeerGate::dismiss() noexcept {
  if (Connection* connection = chosen()) shut(*connection);
}

void PeerGate::reopen() noexcept {
  if (ended_) admitted_ = ended_ = messages_doubtful_ = false;
  // libzmq gives up for good on a peer that once broke the protocol, so the gate does the redialling.
  if (std::exchange(needs_redial_, false)) {
    socket_.hang_up();
    hung_up_ = true;
    connections_.clear();
    const itimerspec once{.it_value = {.tv_nsec = kRedialAfterMs * kMillisecondNs}};
    timerfd_settime(redial_timer_.get(), 0, &once, nullptr);
  }
  if (requests_.empty() || connections_.size() != 1 || chosen() == nullptr) return;
  for (const ZapRequest& request : requests_) request.answer(zap_socket_, true);
  requests_.clear();
  answered_ = true;
  changes_unread_ = true;  // sending may have swallowed the signal of a further request
}

void PeerGate::read_changes() noexcept {
  using enum ConnectionWatch::Event::Kind;
  while (const auto change = watch_.next_event()) {
    if (hung_up_) continue;
    if (needs_redial_) {
      messages_doubtful_ = true;  // libzmq has redialled by itself
    } else if (change->kind == opened) {
      connections_.push_back({.number = change->socket});
    } else if (change->kind == closed) {
      note_closing(change->socket);
    } else if (answered_ || !server_.endpoint.bind) {
      admitted_ = true;
    }
  }
  for (Connection& connection : connections_) connection.copy_verified = static_cast<bool>(connection.copy);
}

void PeerGate::note_closing(int number) noexcept {
  const auto found = std::ranges::find(connections_, number, &Connection::number);
  if (found == connections_.end()) return;
  needs_redial_ = !server_.endpoint.bind;
  if (found->state == Connection::State::chosen || needs_redial_) {
    ended_ = admitted_;
    answered_ = false;
  }
  connections_.erase(found);
}

// libzmq may close a descriptor at any time, and its number may then be reused. A copy is known to be of the
// right socket if the changes that are read after making it tell of no closing.
bool PeerGate::copy_descriptors() noexcept {
  bool copied = false;
  for (Connection& connection : connections_) {
    if (std::exchange(connection.copy_tried, true)) continue;
    connection.copy = Descriptor(fcntl(connection.number, F_DUPFD_CLOEXEC, 0));
    copied = true;
  }
  return copied;
}

void PeerGate::choose_or_shut(Connection& newcomer, bool attached) noexcept {
  if (!server_.endpoint.allow.admits_peer_of(newcomer.copy.get())) return shut(newcomer);
  if (Connection* holder = chosen()) {
    turned_away_ |= attached;
    if (attached || polled_ns_ - holder->chosen_ns < kTimeToAttachNs) return shut(newcomer);
    shut(*holder);
  }
  newcomer.state = Connection::State::chosen;
  newcomer.chosen_ns = polled_ns_;
}

void PeerGate::shut(Connection& connection) noexcept {
  if (connection.state == Connection::State::chosen) {
    ended_ = messages_doubtful_ = admitted_;
    answered_ = false;
  }
  shutdown(connection.copy.get(), SHUT_RDWR);
  connection.state = Connection::State::shut;
}

PeerGate::Connection* PeerGate::chosen() noexcept {
  const auto found = std::ranges::find(connections_, Connection::State::chosen, &Connection::state);
  return found != connections_.end() ? &*found : nullptr;
}

}  // namespace aortc
