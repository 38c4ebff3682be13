// Blocks SIGINT, SIGTERM and SIGHUP while a run is being set up, so that an interrupt leaves no scratch files
// behind.
#pragma once

#include <array>
#include <csignal>

namespace aortc::bench {

inline constexpr std::array kInterrupts{SIGINT, SIGTERM, SIGHUP};

// `how` is SIG_BLOCK or SIG_UNBLOCK, for this thread and whatever it starts.
inline void mask_interrupts(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kInterrupts) sigaddset(&signals, signal);
  pthread_sigmask(how, &signals, nullptr);
}

// Interrupts stay pending while any instance exists. Use it only on the main thread.
struct DeferredInterrupts {
  DeferredInterrupts() {
    if (living++ == 0) mask_interrupts(SIG_BLOCK);
  }
  ~DeferredInterrupts() {
    if (--living == 0) mask_interrupts(SIG_UNBLOCK);
  }
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;

 private:
  static inline int living = 0;
};

}  // namespace aortc::bench
