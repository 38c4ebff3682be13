// The switch of a simulated bench's light, which `aortc sim --light` works from another process.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "simulator/conditions.hpp"
#include "transport/socket/endpoint.hpp"

namespace aortc::sim {

// In the order of Light.
inline constexpr std::array<std::string_view, 3> kLightNames{"off", "lamp", "star"};

// It listens on NAME-light.sock beside NAME.yaml, which other network namespaces can reach too.
class LightSwitch {
 public:
  // Throws InputError if another simulator has that socket.
  explicit LightSwitch(const std::string& config_file);

  // Returns the light that was asked for since the last call, if any.
  std::optional<Light> poll();

 private:
  zmq::context_t context_;
  Socket socket_;
};

// Returns once the simulator of this configuration has switched. Throws InputError for an unknown name.
void switch_light(const std::string& config_file, const std::string& name);

}  // namespace aortc::sim
