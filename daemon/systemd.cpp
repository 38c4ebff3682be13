#include "daemon/systemd.hpp"

#include <spdlog/fmt/fmt.h>
#include <systemd/sd-daemon.h>

#include <algorithm>

namespace aortc {

void notify_systemd(const std::string& message) { sd_notify(0, message.c_str()); }

SystemdReporter::SystemdReporter(const LoopReport& report) : report_(report), every_ns_(kSecondNs) {
  uint64_t watchdog_us = 0;
  if (sd_watchdog_enabled(0, &watchdog_us) > 0 && watchdog_us < 4'000'000) {
    every_ns_ = static_cast<int64_t>(watchdog_us) * 1000 / 4;
  }
}

void SystemdReporter::update() {
  const Posture posture = report_.posture.load();
  const auto state = fmt::format("{} ({})", name_of(posture.state), name_of(posture.cause));
  const uint64_t heartbeat = report_.heartbeat.get();
  if (heartbeat == heartbeat_ || (steady_ns() < next_ns_ && state == state_)) return;
  heartbeat_ = heartbeat;
  state_ = state;
  next_ns_ = steady_ns() + every_ns_;
  notify_systemd(fmt::format("WATCHDOG=1\nSTATUS={}, {} frames, {} late{}", state,
                             report_.sensors[0].processed.get(), report_.late.get(),
                             stopping_ ? "\nEXTEND_TIMEOUT_USEC=5000000" : ""));
}

void SystemdReporter::stopping() {
  if (!stopping_) notify_systemd("STOPPING=1");
  stopping_ = true;
}

}  // namespace aortc
