#pragma once

#include <cstdint>
#include <string>

#include "telemetry/loop_report.hpp"

namespace aortc {

// Sends one message of the notify protocol, or nothing outside systemd.
void notify_systemd(const std::string& message);

// Keeps systemd's watchdog and status line up to date.
class SystemdReporter {
 public:
  explicit SystemdReporter(const LoopReport& report);

  // Call it often. Nothing is sent unless the loop's heartbeat has advanced.
  void update();
  // From now on updates also put off the time-out, so that a long ramp to park is not cut short.
  void stopping();

 private:
  const LoopReport& report_;
  int64_t every_ns_;
  int64_t next_ns_ = 0;
  uint64_t heartbeat_ = 0;
  std::string state_;
  bool stopping_ = false;
};

}  // namespace aortc
