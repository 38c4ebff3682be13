// CURVE for the sockets that libzmq binds. Keys are 40 characters of Z85.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "config/settings.hpp"
#include "transport/socket/endpoint.hpp"

namespace aortc {

// The key in a file that `aortc keygen` wrote. Throws InputError.
std::string read_key_file(const std::filesystem::path& file);
bool is_key(const std::string& text);
std::string new_secret_key();
std::string public_key_of(const std::string& secret_key);

struct CurveServer {
  // Reads `section`.curve, and returns nothing if it is not given.
  static std::optional<CurveServer> from(const Settings& settings, const std::string& section);

  void apply(zmq::socket_t& socket) const;
  // `client_key` is the 32 bytes of a public key.
  bool admits(std::string_view client_key) const;

  std::string domain;
  std::string secret_key, public_key;
  std::vector<std::string> clients;  // if empty, anybody who knows the public key is admitted
};

// A bound libzmq socket, with all that says who may connect to it.
struct ServerLink {
  Endpoint endpoint;
  std::optional<CurveServer> curve;
};

}  // namespace aortc
