#include "transport/direct/stream_socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "transport/zmq/common/zmq_options.hpp"

namespace aortc::direct {
namespace {

constexpr int kTcpWindowBytes = 4 << 20;

void set_option(const Descriptor& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

int socket_option(int socket, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(socket, SOL_SOCKET, name, &value, &size);
  return value;
}

Descriptor new_socket(int family) {
  Descriptor made(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (made && family == AF_INET6) set_option(made, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  return made;
}

bool bind_to(const Descriptor& socket, const Address& address) {
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);  // a restart need not wait for old connections
  return bind(socket.get(), address.get(), address.bytes()) == 0;
}

// The kernel then takes in frames while the loop computes. It grows the buffer to fit a low-water mark, and
// keeps that size. SO_RCVBUF would instead be cut down to net.core.rmem_max, which is often 208 KiB.
void widen_tcp_window(const Descriptor& socket) {
  set_option(socket, SOL_SOCKET, SO_RCVLOWAT, kTcpWindowBytes);
  set_option(socket, SOL_SOCKET, SO_RCVLOWAT, 1);
}

}  // namespace

Descriptor listen_at(const Address& address) noexcept {
  Descriptor socket = new_socket(address.family());
  if (socket && bind_to(socket, address) && listen(socket.get(), SOMAXCONN) == 0) return socket;
  return Descriptor();
}

Descriptor connect_by(const Route& route, size_t largest_sent_bytes) noexcept {
  Descriptor socket = new_socket(route.peer.family());
  if (!socket || (route.own && !bind_to(socket, *route.own))) return Descriptor();
  tune_connection(socket, route.peer.family(), largest_sent_bytes);
  if (connect(socket.get(), route.peer.get(), route.peer.bytes()) == 0 || errno == EINPROGRESS) return socket;
  return Descriptor();
}

void tune_connection(const Descriptor& socket, int family, size_t largest_sent_bytes) noexcept {
  if (family == AF_UNIX) {
    // Unlike TCP's, this buffer never grows, and what does not fit is copied once more.
    if (2 * largest_sent_bytes > static_cast<size_t>(socket_option(socket.get(), SO_SNDBUF)))
      set_option(socket, SOL_SOCKET, SO_SNDBUF, static_cast<int>(largest_sent_bytes));  // which it doubles
    return;
  }
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveEveryS);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveEveryS);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
  if (largest_sent_bytes > 0) {
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, kLongestUnacknowledgedMs);
  } else {
    widen_tcp_window(socket);
  }
}

bool is_connected(int socket) noexcept {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return getpeername(socket, reinterpret_cast<sockaddr*>(&peer), &size) == 0;
}

// A buffer's size includes the kernel's overhead, which can be several times the data. The buffer of a unix
// socket is its sender's, whose size we cannot ask for.
size_t never_full_bytes(int socket) noexcept {
  constexpr size_t kUnixBytes = 16384, kLargestOverhead = 8;
  if (socket_option(socket, SO_DOMAIN) == AF_UNIX) return kUnixBytes;
  return static_cast<size_t>(socket_option(socket, SO_RCVBUF)) / kLargestOverhead;
}

}  // namespace aortc::direct
