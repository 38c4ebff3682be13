#pragma once

#include <string>

#include "transport/socket/endpoint.hpp"

namespace aortc::demo {

// Keeps a daemon's latest `latency` and `status` reports.
class LatencyWatch {
 public:
  explicit LatencyWatch(const Settings& settings);

  void poll();
  // For a daemon that has ended: awaits its last report, of at least `frames`, and draws it.
  void print(int64_t frames);

 private:
  zmq::context_t context_;
  Socket socket_;
  std::string latency_, status_;  // JSON
};

}  // namespace aortc::demo
