// The cameras and the mirror on either side of the loop.
#pragma once

#include <atomic>
#include <memory>

#include "daemon/loop/loop.hpp"
#include "daemon/wiring.hpp"
#include "tools/bench/ledger.hpp"

namespace aortc::bench {

// When each frame is due. It never waits for the loop, which would hide the loop's stalls.
class Schedule {
 public:
  Schedule(uint64_t frames, double rate_hz) : frames_(frames), period_ns_(1e9 / rate_hz) {}

  void start(int64_t first_ns) noexcept { first_ns_ = first_ns; }
  uint64_t frames() const noexcept { return frames_; }
  // In the far future until start().
  int64_t due_ns(uint64_t frame) const noexcept {
    return first_ns_ + static_cast<int64_t>(static_cast<double>(frame) * period_ns_);
  }
  // The same in UTC, with which every camera stamps that frame.
  int64_t stamp_ns(uint64_t frame) const noexcept { return due_ns(frame) + utc_lead_ns_; }

 private:
  const int64_t utc_lead_ns_ = utc_ns() - steady_ns();
  const uint64_t frames_;
  const double period_ns_;
  std::atomic<int64_t> first_ns_ = int64_t{1} << 62;
};

// The cameras send the workload's inputs on the schedule, and the mirror enters its commands in the ledger.
// A rig outlives the loop that has its ports.
class Rig {
 public:
  virtual ~Rig() = default;

  // Call it once.
  virtual LoopPorts ports() = 0;
  // Returns once the running loop is connected to both, and the cameras await the schedule.
  virtual void connect() {}
  // After this the ledger is left alone. `latencies_ns` are the loop's own, one for each entry.
  virtual void conclude(std::span<const int64_t> latencies_ns) = 0;
};

struct RigParts {
  const Workload& workload;
  const Schedule& schedule;
  Ledger& ledger;
};

std::unique_ptr<Rig> make_memory_rig(const RigParts& parts);
std::unique_ptr<Rig> make_zmq_rig(const RigParts& parts, const Wiring& wiring, bool spin);

}  // namespace aortc::bench
