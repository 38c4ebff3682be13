#include "daemon/host/systemd.hpp"

#include <spdlog/fmt/fmt.h>
#include <systemd/sd-daemon.h>

namespace aortc {

void notify_systemd(const std::string& message) { sd_notify(0, message.c_str()); }

SystemdReporter::SystemdReporter() : every_ns_(kSecondNs) {
  uint64_t watchdog_us = 0;
  if (sd_watchdog_enabled(0, &watchdog_us) > 0 && watchdog_us < 4'000'000) {
    every_ns_ = static_cast<int64_t>(watchdog_us) * 1000 / 4;
  }
}

void SystemdReporter::watch(const LoopReport& report, std::string log_prefix) {
  loops_.push_back({&report, std::move(log_prefix)});
}

bool SystemdReporter::stop_watching(const LoopReport& report) {
  return std::erase_if(loops_, [&](const Watched& loop) { return loop.report == &report; }) > 0;
}

void SystemdReporter::update() {
  std::string states;
  std::vector<std::string> lines;
  for (const auto& [report, log_prefix, heartbeat] : loops_) {
    if (report->heartbeat.get() == heartbeat) return;
    const LoopStatus loop_status = report->loop_status.load();
    const auto state =
        fmt::format("{}{} ({})", log_prefix, name_of(loop_status.state), name_of(loop_status.cause));
    states += state;
    lines.push_back(
        fmt::format("{}, {} frames, {} late", state, report->sensors[0].processed.get(), report->late.get()));
  }
  if (loops_.empty() || (steady_ns() < next_ns_ && states == states_)) return;
  for (Watched& loop : loops_) loop.heartbeat = loop.report->heartbeat.get();
  states_ = states;
  next_ns_ = steady_ns() + every_ns_;
  notify_systemd(fmt::format("WATCHDOG=1\nSTATUS={}{}", fmt::join(lines, "; "),
                             stopping_ ? "\nEXTEND_TIMEOUT_USEC=5000000" : ""));
}

void SystemdReporter::stopping() {
  if (!stopping_) notify_systemd("STOPPING=1");
  stopping_ = true;
}

void SystemdReporter::dumping() {
  if (steady_ns() < next_dump_notice_ns_) return;
  next_dump_notice_ns_ = steady_ns() + every_ns_;
  notify_systemd("WATCHDOG=1\nSTATUS=finishing a dump before the exit\nEXTEND_TIMEOUT_USEC=5000000");
}

}  // namespace aortc
