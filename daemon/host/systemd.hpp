// Reports readiness, status and watchdog pings to systemd through its notify protocol.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "telemetry/loop_report.hpp"

namespace aortc {

// Sends one message of the notify protocol, or nothing outside systemd.
void notify_systemd(const std::string& message);

// Keeps systemd's watchdog and status line up to date.
class SystemdReporter {
 public:
  SystemdReporter();

  // `log_prefix` is the prefix of this loop's part of the status line.
  void watch(const LoopReport& report, std::string log_prefix);
  // Call it when a loop has ended. Returns false if that loop was no longer watched.
  bool stop_watching(const LoopReport& report);
  // Call it often. Nothing is sent unless the heartbeat of every loop has advanced.
  void update();
  // From now on updates also extend systemd's stop timeout, so that a long ramp to park is not cut short.
  void stopping();
  // Call it often while the exit waits for a dump. The loops have ended, so it needs no heartbeat.
  void dumping();

 private:
  struct Watched {
    const LoopReport* report;
    std::string log_prefix;
    uint64_t heartbeat = 0;
  };

  std::vector<Watched> loops_;
  int64_t every_ns_;
  int64_t next_ns_ = 0;
  std::string states_;
  int64_t next_dump_notice_ns_ = 0;
  bool stopping_ = false;
};

}  // namespace aortc
