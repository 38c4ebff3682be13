// A client's ZeroMQ connection to the control or telemetry socket of a running daemon.
#pragma once

#include <optional>
#include <string>

#include "base/clock.hpp"
#include "config/config_arguments.hpp"
#include "transport/socket/endpoint.hpp"

namespace aortc {

// CONFIG or an endpoint in its place, and any CURVE keys.
struct ClientArguments {
  bool is_endpoint() const { return config.file.find("://") != std::string::npos; }

  ConfigArguments config;
  std::string key_file, server_key;
};

// How long a daemon with this telemetry.interval_s may be silent before its last status counts as stale.
inline int64_t stale_after_ns(double interval_s) { return seconds_to_ns(2 * interval_s + 1); }

// A socket connected to the daemon's "control" or "telemetry" section.
class Connection {
 public:
  Connection(const ClientArguments& arguments, const std::string& section, zmq::socket_type type);

  zmq::socket_t& socket() { return **socket_; }
  const std::string& address() const { return socket_->endpoint().address; }
  bool uses_curve() const { return uses_curve_; }

  // Waits up to `longest_ns` for a message, and says whether one is there.
  bool await_message(int64_t longest_ns);
  bool connected();
  // Counts the disconnections that calls of connected() have seen so far.
  uint64_t hang_ups() const { return hang_ups_; }

 private:
  zmq::context_t context_;
  std::optional<Socket> socket_;
  std::optional<ConnectionWatch> watch_;
  bool uses_curve_ = false;
  bool connected_ = false;
  uint64_t hang_ups_ = 0;
};

}  // namespace aortc
