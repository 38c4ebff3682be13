#include "simulator/light_switch.hpp"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "base/error.hpp"

namespace aortc::sim {
namespace {

// An Endpoint comes from a key of some settings, so the switch borrows that of the control socket.
Endpoint switch_endpoint(const std::filesystem::path& config_file, bool bind) {
  const std::filesystem::path socket =
      config_file.parent_path() / (config_file.stem().string() + "-light.sock");
  Settings settings;
  settings.set("control.zmq", std::string(kIpc) + absolute(socket).string(), "the light's switch");
  return {settings, "control", bind};
}

std::optional<Light> light_named(std::string_view name) {
  const auto* found = std::ranges::find(kLightNames, name);
  if (found == kLightNames.end()) return std::nullopt;
  return static_cast<Light>(found - kLightNames.begin());
}

}  // namespace

LightSwitch::LightSwitch(const std::string& config_file)
    : socket_(context_, zmq::socket_type::rep, switch_endpoint(config_file, /*bind=*/true)) {
  socket_.open();
}

std::optional<Light> LightSwitch::poll() {
  zmq::message_t request;
  if (!socket_.try_receive(request) || request.more()) return std::nullopt;
  socket_->send(zmq::message_t(), zmq::send_flags::dontwait);
  return light_named(request.to_string_view());
}

void switch_light(const std::string& config_file, const std::string& name) {
  constexpr int kPatienceMs = 5000;
  if (!light_named(name))
    throw InputError("--light", "", fmt::format("found {}, expected off, lamp or star", excerpt(name)));
  zmq::context_t context;
  Socket socket(context, zmq::socket_type::req, switch_endpoint(config_file, /*bind=*/false));
  socket->set(zmq::sockopt::linger, 0);
  socket->set(zmq::sockopt::rcvtimeo, kPatienceMs);
  socket.open();
  socket->send(zmq::buffer(name));
  if (zmq::message_t reply; !socket->recv(reply)) {
    throw std::runtime_error(fmt::format("no simulator answers at {}: is `aortc sim CONFIG --bench` running?",
                                         printable(socket.endpoint().address)));
  }
}

}  // namespace aortc::sim
