// Blocks the signals that would end this process, so that a tool can poll for them and exit cleanly.
#pragma once

#include <csignal>

namespace aortc {

// Construct this before starting any thread, because threads inherit the signal mask.
class StopSignals {
 public:
  StopSignals() {
    sigemptyset(&signals_);
    for (const int signal : {SIGINT, SIGTERM, SIGPIPE}) sigaddset(&signals_, signal);
    // A blocked signal is queued even if it is ignored, so blocking SIGHUP under nohup would defeat nohup.
    struct sigaction hang_up {};
    sigaction(SIGHUP, nullptr, &hang_up);
    if (hang_up.sa_handler != SIG_IGN) sigaddset(&signals_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  }

  bool arrived() {
    const timespec at_once{};
    // An assignment of the comparison compiles to a store that QEMU 7.2 gets wrong if it faults, as after
    // fork.
    if (!arrived_ && sigtimedwait(&signals_, nullptr, &at_once) > 0) arrived_ = true;
    return arrived_;
  }

 private:
  sigset_t signals_{};
  bool arrived_ = false;
};

}  // namespace aortc
