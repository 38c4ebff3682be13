#pragma once

#include <csignal>

namespace aortc::sim {

// Holds back the signals that would end this process, so that it can tidy up. Make it before any thread.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) sigaddset(&signals_, signal);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool arrived() {
    const timespec at_once{};
    arrived_ = arrived_ || sigtimedwait(&signals_, nullptr, &at_once) > 0;
    return arrived_;
  }

 private:
  sigset_t signals_{};
  bool arrived_ = false;
};

}  // namespace aortc::sim
