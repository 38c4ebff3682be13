// Subscribes to the demo daemon's `latency` and `status` reports, and prints the latency at the end.
#pragma once

#include <string>

#include "transport/socket/endpoint.hpp"

namespace aortc::demo {

class LatencyWatch {
 public:
  explicit LatencyWatch(const Settings& settings);

  void poll();
  // Call it after the daemon has ended. Waits up to 2 s for a report that covers `frames`, then draws the
  // latest.
  void print(int64_t frames);

 private:
  zmq::context_t context_;
  Socket socket_;
  std::string latency_, status_;  // JSON
};

}  // namespace aortc::demo
