// Applies the `realtime` settings, which pin threads, set their priority and lock memory: see "Cores and
// priority" in docs/host.md.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "telemetry/status.hpp"

namespace aortc {

struct Realtime {
  // Throws InputError for settings that cannot work on this machine, whatever the privileges.
  explicit Realtime(const Settings& settings);

  // Gives the calling thread its core and priority. `member` is 0 for the loop thread, and counts the workers
  // from 1. Returns the placement that the kernel then reports.
  ThreadPlacement place_this_thread(size_t member) const;
  // Locks memory if the settings ask for it, and returns whether it is locked. Adds a message to `refusals`
  // if locking fails, or if the kernel will throttle a spinning real-time thread.
  bool prepare_process(std::vector<std::string>& refusals) const;

  std::vector<int> cores;
  int priority;  // 0 for the normal policy
  bool spin, lock_memory;
};

// Confines the calling thread to these cores. Returns false, with errno set, if the system refuses.
bool run_on(const std::vector<int>& cores);
// The cores that this thread may run on, in rising order.
std::vector<int> allowed_cores();

// While it lives, this thread and those that it starts stay off the given cores, if there are any others.
class KeepOffCores {
 public:
  explicit KeepOffCores(const std::vector<int>& cores);
  ~KeepOffCores();
  KeepOffCores(const KeepOffCores&) = delete;
  KeepOffCores& operator=(const KeepOffCores&) = delete;

 private:
  const std::vector<int> before_ = allowed_cores();
};

}  // namespace aortc
