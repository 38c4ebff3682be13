#include "transport/socket/endpoint.hpp"

#include <arpa/inet.h>
#include <spdlog/fmt/fmt.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <atomic>
#include <charconv>
#include <cstring>

#include "base/error.hpp"
#include "base/locked_file.hpp"

namespace aortc {
namespace {

constexpr size_t kLongestIpcPath = sizeof(sockaddr_un::sun_path) - 1;

bool has_port(std::string_view address) {
  const size_t colon = address.rfind(':');
  const char* end = address.data() + address.size();
  uint16_t port = 0;
  const auto [stop, error] = std::from_chars(address.data() + colon + 1, end, port);
  return colon > kTcp.size() && error == std::errc() && stop == end && port > 0;
}

bool has_listener(const std::filesystem::path& path) {
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, kLongestIpcPath);
  return connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 ||
         errno == EAGAIN;
}

}  // namespace

Endpoint::Endpoint(const Settings& settings, std::string section_key, bool bind_it)
    : section(std::move(section_key)), key(section + ".zmq"), address(settings.text(key)), bind(bind_it) {
  origin = settings.given().at(key).origin;
  check_address();
  if (bind && is_tcp() && settings.has(section + ".allow")) allow = AllowList(settings, section + ".allow");
}

Endpoint Endpoint::opposite() const {
  Endpoint peer = *this;
  peer.bind = !bind;
  peer.allow = {};
  if (bind) peer.address = reachable_address(address);
  peer.check_address();
  return peer;
}

void Endpoint::check_address() const {
  if (address.starts_with(kIpc) && address.size() - kIpc.size() > kLongestIpcPath) {
    fail(fmt::format("found a path of {} bytes once absolute, expected at most {}",
                     address.size() - kIpc.size(), kLongestIpcPath));
  }
  if (bind && address.starts_with("ipc://@")) {
    fail("found an abstract socket, which every user could reach, expected a path");
  }
  if (address.starts_with(kTcp) && !has_port(address)) {
    fail(fmt::format("found {}, expected tcp://HOST:PORT with a port from 1 to 65535", address));
  }
  if (!bind && address.starts_with("tcp://*")) {
    fail(fmt::format("found {}, expected a host to connect to, or bind: true", address));
  }
}

bool Endpoint::is_local() const {
  if (!address.starts_with(kTcp)) return true;
  const std::string host = address.substr(kTcp.size(), address.rfind(':') - kTcp.size());
  in_addr number{};
  if (inet_pton(AF_INET, host.c_str(), &number) == 1) return ntohl(number.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr ipv6{};
      host.starts_with('[') && inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &ipv6) == 1) {
    return IN6_IS_ADDR_LOOPBACK(&ipv6) || (IN6_IS_ADDR_V4MAPPED(&ipv6) && ipv6.s6_addr[12] == IN_LOOPBACKNET);
  }
  return host == "lo" || host == "localhost";
}

void Endpoint::fail(std::string_view problem) const { throw InputError(origin, key, problem); }

std::string reachable_address(const std::string& bound) {
  for (const std::string_view any : {"tcp://*:", "tcp://0.0.0.0:", "tcp://[::]:", "tcp://lo:"}) {
    if (bound.starts_with(any)) return "tcp://127.0.0.1:" + bound.substr(any.size());
  }
  return bound;
}

EndpointClaim::~EndpointClaim() {
  std::error_code ignored;
  if (!bound_path_.empty()) std::filesystem::remove(bound_path_, ignored);
  if (lock_) std::filesystem::remove(lock_path_, ignored);
}

void EndpointClaim::bind(const Endpoint& endpoint, const std::function<bool()>& bind_socket) {
  const bool binds_path = endpoint.address.starts_with(kIpc);
  const std::filesystem::path path = binds_path ? endpoint.address.substr(kIpc.size()) : "";
  try {
    if (binds_path) claim(endpoint, path);
  } catch (const std::system_error& error) {
    endpoint.fail(fmt::format("cannot bind {}: {}", endpoint.address, error.what()));
  }
  // The mask is the process's, but sockets are bound at start-up, when no other thread makes files.
  const mode_t mask = umask(0117);
  const int error = bind_socket() ? 0 : errno;
  umask(mask);
  if (error != 0) endpoint.fail(fmt::format("cannot bind {}: {}", endpoint.address, zmq_strerror(error)));
  bound_path_ = path;
}

void EndpointClaim::claim(const Endpoint& endpoint, const std::filesystem::path& path) {
  lock_path_ = path.string() + ".lock";
  lock_ = lock_file(lock_path_);
  if (!lock_)
    endpoint.fail(
        fmt::format("found {} in use by a running daemon, expected a free endpoint", path.string()));
  const auto existing = std::filesystem::symlink_status(path);
  if (!std::filesystem::exists(existing)) return;
  if (!std::filesystem::is_socket(existing)) {
    endpoint.fail(
        fmt::format("found that {} is not a socket, expected a path that can be replaced", path.string()));
  }
  if (has_listener(path)) {
    endpoint.fail(fmt::format("found {} in use by another program, expected a free endpoint", path.string()));
  }
  std::filesystem::remove(path);
}

Socket::Socket(zmq::context_t& context, zmq::socket_type type, Endpoint endpoint)
    : endpoint_(std::move(endpoint)), socket_(context, type), wake_fd_(socket_.get(zmq::sockopt::fd)) {
  socket_.set(zmq::sockopt::linger, kLingerMs);
  socket_.set(zmq::sockopt::ipv6, endpoint_.address.starts_with("tcp://["));
  socket_.set(zmq::sockopt::tcp_keepalive, 1);
  socket_.set(zmq::sockopt::tcp_keepalive_idle, kKeepAliveEveryS);
  socket_.set(zmq::sockopt::tcp_keepalive_intvl, kKeepAliveEveryS);
  socket_.set(zmq::sockopt::tcp_keepalive_cnt, kKeepAliveProbes);
  // With a domain, libzmq asks the context's ZapHandler about each peer.
  if (endpoint_.allow.restricts()) socket_.set(zmq::sockopt::zap_domain, endpoint_.section);
}

void Socket::open() {
  std::string address = endpoint_.address;
  if (endpoint_.bind) {
    // libzmq binds only to numbers and interfaces.
    if (address.starts_with("tcp://localhost:"))
      address.replace(kTcp.size(), std::strlen("localhost"), "127.0.0.1");
    claim_.bind(endpoint_, [&] { return zmq_bind(socket_.handle(), address.c_str()) == 0; });
  } else if (zmq_connect(socket_.handle(), address.c_str()) != 0) {
    endpoint_.fail(fmt::format("cannot connect to {}: {}", address, zmq_strerror(errno)));
  }
}

void Socket::hang_up() noexcept { zmq_disconnect(socket_.handle(), endpoint_.address.c_str()); }

void Socket::dial() noexcept { zmq_connect(socket_.handle(), endpoint_.address.c_str()); }

void Socket::redial() noexcept {
  hang_up();
  dial();
}

bool Socket::try_receive(zmq::message_t& part) noexcept {
  return zmq_msg_recv(part.handle(), socket_.handle(), ZMQ_DONTWAIT) >= 0;
}

ConnectionWatch::ConnectionWatch(zmq::context_t& context, Socket& watched)
    : watched_(watched), changes_(context, zmq::socket_type::pair) {
  static std::atomic<int> watches = 0;
  const std::string address = fmt::format("inproc://watch-{}", ++watches);
  constexpr int kEvents =
      ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_CONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
  if (zmq_socket_monitor(watched->handle(), address.c_str(), kEvents) != 0) throw zmq::error_t();
  changes_.set(zmq::sockopt::linger, 0);
  changes_.set(zmq::sockopt::rcvhwm, 0);  // a full queue would block libzmq's thread
  changes_.connect(address);
}

// With its reader gone, the monitor's next message would block libzmq's thread.
ConnectionWatch::~ConnectionWatch() { zmq_socket_monitor(watched_->handle(), nullptr, 0); }

ConnectionWatch::Change ConnectionWatch::poll() noexcept {
  while (const auto event = next_event()) {
    if (event->kind == Event::Kind::handshake_done) return Change::connected;
    if (event->kind == Event::Kind::closed) return Change::disconnected;
  }
  return Change::none;
}

std::optional<ConnectionWatch::Event> ConnectionWatch::next_event() noexcept {
  struct [[gnu::packed]] {
    uint16_t event;
    int32_t value;
  } notice{};
  if (zmq_recv(changes_.handle(), &notice, sizeof notice, ZMQ_DONTWAIT) < 0) return std::nullopt;
  char address = 0;
  zmq_recv(changes_.handle(), &address, 0, ZMQ_DONTWAIT);
  if (notice.event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) return Event{Event::Kind::handshake_done, -1};
  return Event{notice.event == ZMQ_EVENT_DISCONNECTED ? Event::Kind::closed : Event::Kind::opened,
               notice.value};
}

}  // namespace aortc
