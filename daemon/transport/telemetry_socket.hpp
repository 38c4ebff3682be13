#pragma once

#include <string>
#include <string_view>

#include "daemon/wiring.hpp"

namespace aortc {

class TelemetrySocket {
 public:
  TelemetrySocket(zmq::context_t& context, const ServerLink& link);

  // A Publisher::Outlet: never waits, and returns false when a subscriber has just fallen too far behind.
  bool publish(std::string_view topic, const std::string& body);

 private:
  Socket socket_;
};

}  // namespace aortc
