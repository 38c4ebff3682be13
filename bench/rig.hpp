// A rig is the simulated cameras and mirror on either side of the loop in a bench trial.
#pragma once

#include <memory>

#include "bench/command_checker.hpp"
#include "bench/memory_ports.hpp"
#include "bench/rig_links.hpp"
#include "bench/schedule.hpp"
#include "daemon/engines/engine_choice.hpp"
#include "daemon/loop/loop.hpp"

namespace aortc::bench {

// The cameras send the workload's inputs on the schedule, and the mirror enters its commands in the checker.
// A rig outlives the loop that has its ports.
class Rig {
 public:
  virtual ~Rig() = default;

  // Call it once.
  virtual LoopPorts ports() = 0;
  // Returns once the running loop is connected to both, and the cameras await the schedule.
  virtual void connect() {}
  // Throws if the cameras or the mirror have ended.
  virtual void check() {}
  // After this the rig no longer writes to the checker. `latencies_ns` are the loop's own, one for each
  // entry.
  virtual void conclude(std::span<const int64_t> latencies_ns) = 0;
};

struct RigParts {
  const Workload& workload;
  const Schedule& schedule;
  CommandChecker& checker;
};

FrameSequence reel_of(const Workload& workload, size_t sensor);
// `wakes` is as for a Grabber.
std::unique_ptr<Rig> make_memory_rig(const RigParts& parts, bool wakes);
// Forks, so this process must have started no thread whose locks the peers need.
std::unique_ptr<Rig> make_process_rig(const RigParts& parts, const RigLinks& links,
                                      const EngineChoice& engine);

}  // namespace aortc::bench
