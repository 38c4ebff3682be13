// ZeroMQ endpoints from the configuration, and the libzmq sockets that are opened on them. A socket belongs
// to one thread at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <zmq.hpp>

#include "base/descriptor.hpp"
#include "config/settings.hpp"
#include "transport/socket/allow_list.hpp"

namespace aortc {

inline constexpr std::string_view kIpc = "ipc://";
inline constexpr std::string_view kTcp = "tcp://";

// A peer whose machine has vanished is given up within a few seconds.
inline constexpr int kKeepAliveEveryS = 1;
inline constexpr int kKeepAliveProbes = 3;
// A closing socket waits this long for its last command or reply to leave, so that the exit cannot hang.
inline constexpr int kLingerMs = 200;

// One ZeroMQ address from the configuration.
struct Endpoint {
  // Reads `section`.zmq, and refuses what could never be bound or connected.
  Endpoint(const Settings& settings, std::string section_key, bool bind_it);

  bool is_tcp() const { return address.starts_with(kTcp); }
  // Whether only this machine can reach it.
  bool is_local() const;
  // The peer's endpoint on this machine, which connects where this one binds and the other way round.
  Endpoint opposite() const;
  [[noreturn]] void fail(std::string_view problem) const;

  std::string section, key, origin, address;
  bool bind;
  AllowList allow;

 private:
  void check_address() const;
};

// The address at which this machine reaches a socket that is bound to `bound`. Our sockets on [::] accept
// IPv4 too.
std::string reachable_address(const std::string& bound);

// Binding an ipc path destroys whatever is there, a running daemon's socket included, so the path is locked
// and examined first. It is removed with the claim.
class EndpointClaim {
 public:
  EndpointClaim() = default;
  ~EndpointClaim();
  EndpointClaim(const EndpointClaim&) = delete;
  EndpointClaim& operator=(const EndpointClaim&) = delete;

  // `bind_socket` returns whether it succeeded, and else leaves errno set. An ipc socket is open to this
  // user and group only. Throws InputError.
  void bind(const Endpoint& endpoint, const std::function<bool()>& bind_socket);

 private:
  void claim(const Endpoint& endpoint, const std::filesystem::path& path);

  std::filesystem::path bound_path_, lock_path_;
  Descriptor lock_;
};

// A libzmq socket with its claim on an endpoint.
class Socket {
 public:
  Socket(zmq::context_t& context, zmq::socket_type type, Endpoint endpoint);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Binds or connects, once the options are set.
  void open();
  // These three are only for a socket that connects.
  void hang_up() noexcept;
  void dial() noexcept;
  void redial() noexcept;

  zmq::socket_t& operator*() noexcept { return socket_; }
  zmq::socket_t* operator->() noexcept { return &socket_; }
  const Endpoint& endpoint() const noexcept { return endpoint_; }
  int wake_fd() const noexcept { return wake_fd_; }

  // Neither waits nor throws.
  bool try_receive(zmq::message_t& part) noexcept;

 private:
  const Endpoint endpoint_;
  EndpointClaim claim_;
  zmq::socket_t socket_;
  const int wake_fd_;
};

// Reports the connections, handshakes and disconnections of a socket. It must be made before the socket is
// opened.
class ConnectionWatch {
 public:
  ConnectionWatch(zmq::context_t& context, Socket& watched);
  ~ConnectionWatch();
  ConnectionWatch(const ConnectionWatch&) = delete;
  ConnectionWatch& operator=(const ConnectionWatch&) = delete;

  enum class Change { none, connected, disconnected };
  // Counts a peer as connected only once its handshake is done.
  Change poll() noexcept;

  struct Event {
    enum class Kind { opened, handshake_done, closed } kind;
    int socket;  // libzmq's descriptor, which it closes only after this event; unknown for a handshake
  };
  std::optional<Event> next_event() noexcept;
  // Becomes readable at an event, once next_event() has found none.
  int wake_fd() const { return changes_.get(zmq::sockopt::fd); }

 private:
  Socket& watched_;
  zmq::socket_t changes_;
};

}  // namespace aortc
