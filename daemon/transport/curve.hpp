// CURVE for the control and telemetry sockets. Keys are 40 characters of Z85.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "daemon/transport/endpoint.hpp"

namespace aortc {

// The key in a file that `aortc keygen` wrote. Throws InputError.
std::string read_key_file(const std::filesystem::path& file);
bool is_key(const std::string& text);
std::string new_secret_key();
std::string public_key_of(const std::string& secret_key);

struct CurveServer {
  // From `section`.curve, if that is given.
  static std::optional<CurveServer> from(const Settings& settings, const std::string& section);

  void apply(zmq::socket_t& socket) const;

  std::string domain;
  std::string secret_key;
  std::vector<std::string> clients;  // none: anybody who knows the public key
};

// Tells libzmq which clients to admit to the servers of one context. Without it, all would be.
class Doorkeeper {
 public:
  Doorkeeper(zmq::context_t& context, std::vector<CurveServer> servers);
  ~Doorkeeper();
  Doorkeeper(const Doorkeeper&) = delete;
  Doorkeeper& operator=(const Doorkeeper&) = delete;

 private:
  void answer();

  const std::vector<CurveServer> servers_;
  zmq::socket_t socket_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

// The control or the telemetry socket.
struct ServerLink {
  Endpoint endpoint;
  std::optional<CurveServer> curve;
};

}  // namespace aortc
