#include "client/connection.hpp"

#include <unistd.h>

#include <array>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {
namespace {

Settings settings_of(const ClientArguments& arguments, const std::string& section) {
  const std::string key = section + ".zmq";
  Settings settings;
  if (arguments.is_endpoint()) {
    settings.set(key, arguments.config.file, "CONFIG");
  } else {
    settings = load_section(arguments.config.file, arguments.config.overrides(), section);
  }
  const std::string address = reachable_address(settings.text(key));
  settings.set(key, address, settings.given().at(key).origin);
  return settings;
}

bool is_readable(const std::filesystem::path& file) {
  return !file.empty() && access(file.c_str(), R_OK) == 0;
}

// `daemon_key_file` is the daemon's secret, which only its own user can read; the public key lies beside it.
void use_curve(zmq::socket_t& socket, const ClientArguments& arguments,
               const std::filesystem::path& daemon_key_file) {
  std::string server_key = arguments.server_key;
  if (server_key.empty()) {
    server_key = is_readable(daemon_key_file)
                     ? public_key_of(read_key_file(daemon_key_file))
                     : read_key_file(std::filesystem::path(daemon_key_file).replace_extension(".pub"));
  } else if (!is_key(server_key) || is_readable(server_key)) {
    server_key = read_key_file(server_key);
  }

  std::string secret_key;
  if (!arguments.key_file.empty()) {
    secret_key = read_key_file(arguments.key_file);
  } else {
    secret_key = is_readable(daemon_key_file) ? read_key_file(daemon_key_file) : new_secret_key();
  }
  socket.set(zmq::sockopt::curve_serverkey, server_key);
  socket.set(zmq::sockopt::curve_secretkey, secret_key);
  socket.set(zmq::sockopt::curve_publickey, public_key_of(secret_key));
}

}  // namespace

Connection::Connection(const ClientArguments& arguments, const std::string& section, zmq::socket_type type) {
  const Settings settings = settings_of(arguments, section);
  socket_.emplace(context_, type, Endpoint(settings, section, false));
  socket().set(zmq::sockopt::linger, 0);

  const std::string daemon_key = section + ".curve.key";
  uses_curve_ = settings.has(daemon_key) || !arguments.server_key.empty();
  if (uses_curve_) {
    use_curve(socket(), arguments, settings.has(daemon_key) ? settings.text(daemon_key) : "");
  } else if (!arguments.key_file.empty()) {
    throw InputError(
        "", "--key",
        "found a key of the client's, expected the daemon's too, from --server-key or control.curve");
  }
  watch_.emplace(context_, *socket_);
  socket_->open();
}

bool Connection::await_message(int64_t longest_ns) {
  zmq_pollitem_t item{socket().handle(), -1, ZMQ_POLLIN, 0};
  return zmq_poll(&item, 1, longest_ns / kMillisecondNs) > 0;
}

bool Connection::connected() {
  for (auto change = watch_->poll(); change != ConnectionWatch::Change::none; change = watch_->poll()) {
    connected_ = change == ConnectionWatch::Change::connected;
    hang_ups_ += connected_ ? 0 : 1;
  }
  return connected_;
}

}  // namespace aortc
