// The XPUB socket on which telemetry is published. Only the publisher's thread uses it.
#pragma once

#include <string>
#include <string_view>

#include "telemetry/outlet.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {

class TelemetrySocket final : public Outlet {
 public:
  TelemetrySocket(zmq::context_t& context, const ServerLink& link);

  bool publish(std::string_view topic, std::string_view body) override;
  bool follow_subscribers() override;
  const std::set<std::string>& subscriptions() const override { return subscriptions_; }

 private:
  Socket socket_;
  std::set<std::string> subscriptions_;
};

}  // namespace aortc
