// Subscribes to the demo daemon's reports, for adapt's state and for the latency at the end.
#pragma once

#include <string>

#include "transport/socket/endpoint.hpp"

namespace aortc::demo {

class TelemetryWatch {
 public:
  explicit TelemetryWatch(const Settings& settings);

  void poll();
  // As in adapt's last report, or empty before the first.
  const std::string& adapt_state() const { return adapt_state_; }
  // Call it after the daemon has ended. Waits up to 2 s for a report that covers `frames`, then draws the
  // latest.
  void print_latency(int64_t frames);

 private:
  zmq::context_t context_;
  Socket socket_;
  std::string latency_, status_;  // JSON
  std::string adapt_state_;
};

}  // namespace aortc::demo
