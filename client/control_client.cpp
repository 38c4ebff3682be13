#include "client/control_client.hpp"

#include <spdlog/fmt/fmt.h>

#include <random>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"

namespace aortc {

ControlClient::ControlClient(const ClientArguments& arguments, double timeout_s)
    : connection_(arguments, "control", zmq::socket_type::dealer), timeout_s_(timeout_s) {
  constexpr int64_t kLongestConnectNs = 3 * kSecondNs;
  const int64_t began_ns = steady_ns();
  const int64_t timeout_ns = seconds_to_ns(timeout_s);

  // Nothing is sent before the handshake, or a queued request could reach a daemon that starts later.
  while (!connection_.connected()) {
    if (steady_ns() - began_ns > std::min(kLongestConnectNs, timeout_ns)) {
      throw std::runtime_error(
          fmt::format("no daemon answers at {}: is it running, and {}?", connection_.address(),
                      connection_.uses_curve() ? "is this client's key in control.curve.clients"
                                               : "may this user reach it, without a key"));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Reply ControlClient::ask(const Outgoing& request) {
  const int64_t began_ns = steady_ns();
  request.seal().send(connection_.socket(), {});

  while (!connection_.await_message(20 * kMillisecondNs)) {
    if (!connection_.connected() && !connection_.await_message(0)) {
      throw std::runtime_error(
          "the daemon hung up without replying: it stopped, or an array is over control.max_message_mb");
    }
    if (steady_ns() - began_ns > seconds_to_ns(timeout_s_)) {
      throw std::runtime_error(
          fmt::format("no reply within {:g} s; the request may still take effect", timeout_s_));
    }
  }
  const auto parts = receive_parts(connection_.socket());
  return {parse_json(*parts.at(0)), parse_arrays(std::span(parts).subspan(1))};
}

Reply ask_daemon(const ClientArguments& arguments, Outgoing request, double timeout_s) {
  std::random_device random;
  request.json["id"] = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  return ControlClient(arguments, timeout_s).ask(request);
}

void throw_if_refused(const Reply& reply) {
  if (reply.json.at("ok").get<bool>()) return;
  const auto code = reply.json.at("error").at("code").get<std::string>();
  const auto message = reply.json.at("error").at("message").get<std::string>();
  if (code == "invalid" || code == "bad_request" || code == "unknown_op" || code == "needs_restart") {
    throw InputError("", "", message);
  }
  throw std::runtime_error(message);
}

Settings saved_settings(const Reply& reply) {
  const auto& result = reply.json.at("result");
  Settings settings;
  for (const char* list : kLists) {
    for (const auto& name : result.at(list)) settings.add_entry(list, name.get<std::string>());
  }
  for (const auto& [key, json] : result.at("values").items())
    settings.set(key, value_from_json(key, json, reply.arrays));
  return settings;
}

}  // namespace aortc
