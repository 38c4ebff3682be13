// Every link and server socket of one loop, as its configuration gives them.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "transport/link/link.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {

// The constructor checks all that `run` needs beyond `compile`, and opens nothing.
struct Wiring {
  struct Use {
    std::string address, key;
    bool shareable = false;  // with another loop of the process
  };

  explicit Wiring(const Settings& settings);

  std::vector<Use> endpoints() const;
  // These list the sockets for the ZapHandler of each context: the sources that libzmq binds, and control and
  // telemetry.
  std::vector<ServerLink> bound_sources() const;
  std::vector<ServerLink> services() const;

  std::vector<LinkPtr> sources, sinks;
  std::vector<LinkPtr> offload_sinks;  // null where an offload goes to a mirror
  std::optional<ServerLink> control, telemetry;
  std::filesystem::path journal_folder;  // empty without a mirror
};

}  // namespace aortc
