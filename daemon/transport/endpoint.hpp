#pragma once

#include <filesystem>
#include <string>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "daemon/descriptor.hpp"

namespace aortc {

// One ZeroMQ address from the configuration.
struct Endpoint {
  // Reads `section`.zmq, and refuses what could never be bound or connected.
  Endpoint(const Settings& settings, const std::string& section, bool bind_it);

  // Whether only this machine can reach it.
  bool is_local() const;
  [[noreturn]] void fail(std::string_view problem) const;

  std::string key, origin, address;
  bool bind;
};

// A socket with its claim on an endpoint. Binding an ipc path in libzmq would destroy whatever is there,
// a running daemon's socket included, so the path is locked and examined first.
class Socket {
 public:
  Socket(zmq::context_t& context, zmq::socket_type type, Endpoint endpoint);
  ~Socket();
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Binds or connects, once the options are set. An ipc socket is open to this user and group only.
  void open();
  void redial() noexcept;

  zmq::socket_t& operator*() noexcept { return socket_; }
  zmq::socket_t* operator->() noexcept { return &socket_; }
  const Endpoint& endpoint() const noexcept { return endpoint_; }
  int wake_fd() const noexcept { return wake_fd_; }

  // Neither waits nor throws.
  bool try_receive(zmq::message_t& part) noexcept;

 private:
  void claim(const std::filesystem::path& path);

  const Endpoint endpoint_;
  std::filesystem::path bound_path_, lock_path_;
  Descriptor lock_;
  zmq::socket_t socket_;
  const int wake_fd_;
};

// Tells of handshakes and disconnections on a socket that has not been opened yet.
class ConnectionWatch {
 public:
  ConnectionWatch(zmq::context_t& context, Socket& watched);
  ~ConnectionWatch();
  ConnectionWatch(const ConnectionWatch&) = delete;
  ConnectionWatch& operator=(const ConnectionWatch&) = delete;

  enum class Change { none, connected, disconnected };
  // Call it often enough: libzmq stalls once a thousand changes are unread.
  Change poll() noexcept;

 private:
  Socket& watched_;
  zmq::socket_t changes_;
};

}  // namespace aortc
