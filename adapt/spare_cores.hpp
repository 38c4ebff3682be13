// Keeps adapt's threads from competing with a loop that is pinned on the same machine.
#pragma once

#include <sched.h>

#include "config/settings.hpp"

namespace aortc::adapt {

// Threads that start later inherit this.
inline void keep_off_cores(const Settings& settings) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return;
  for (const double core : settings.numbers("realtime.cores")) CPU_CLR(static_cast<size_t>(core), &cores);
  if (CPU_COUNT(&cores) > 0) sched_setaffinity(0, sizeof cores, &cores);
}

}  // namespace aortc::adapt
