// The `realtime` section: see "Cores and priority" in docs/operating.md.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"
#include "telemetry/status.hpp"

namespace aortc {

struct Realtime {
  // Throws InputError for what could never work.
  explicit Realtime(const Settings& settings);

  // Gives the calling thread the core and the priority of this member, of which the loop thread is 0. Returns
  // what the kernel then says of it.
  ThreadPlacement place_this_thread(size_t member) const;
  // Locks memory if that is wanted, and says whether it is locked. Adds what the system refuses or will
  // spoil.
  bool prepare_process(std::vector<std::string>& refusals) const;

  std::vector<int> cores;
  int priority;  // 0 for the normal policy
  bool spin, lock_memory;
};

// Confines this thread to them. False, with errno set, if the system refuses.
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
