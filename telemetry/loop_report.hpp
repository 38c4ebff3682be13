// The atomics and SPSC queues through which the loop thread reports to the other threads, without locks.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

#include "base/clock.hpp"
#include "telemetry/array_taps.hpp"
#include "telemetry/event.hpp"
#include "telemetry/fault_shapes.hpp"
#include "telemetry/ring.hpp"

namespace aortc {

// A counter with one writer, which therefore needs no locked instruction. A reader that sees a new value also
// sees what was written before it.
class Counter {
 public:
  void add(uint64_t more = 1) noexcept { value_.store(get() + more, std::memory_order_release); }
  uint64_t get() const noexcept { return value_.load(std::memory_order_acquire); }

 private:
  std::atomic<uint64_t> value_{0};
};

struct Timing {
  static constexpr int64_t kUnknown = std::numeric_limits<int64_t>::min();
  int64_t latency_ns = 0;
  int64_t jitter_ns = kUnknown;
  int64_t age_ns = kUnknown;
};

struct alignas(8) LoopStatus {
  LoopState state = LoopState::open;
  Cause cause = Cause::start;
  bool settled : 1 = true;
  bool attached : 1 = false;  // every mirror
  bool movable : 1 = false;   // attached, at known positions and not stalled; until then, a ramp waits
  bool diverging : 1 = false;
  // Each has a bit per mirror. `engaged`: closed and not opened since. `paused`: paused since it was closed.
  uint16_t engaged = 0, paused = 0;

  LoopState state_of(size_t mirror) const noexcept {
    if (state == LoopState::fault) return state;
    if ((engaged >> mirror & 1U) == 0) return LoopState::open;
    return (paused >> mirror & 1U) != 0 ? LoopState::hold : state;
  }
};

struct SensorReport {
  Counter processed, skipped, lost, restarts;
  std::array<Counter, kRejections> rejected;
};

// How long one rank took from seeing a frame until its part was ready.
struct RankTiming {
  // In place of a rank: the time from when the last part was ready until rank 0 had added them all.
  static constexpr size_t kExchange = kMaxRanks;
  size_t rank = 0;
  int64_t duration_ns = 0;
};

struct RanksReport {
  std::array<Counter, kMaxRanks> late;  // frames whose part missed the deadline, or never came
  Ring<RankTiming, 32768> timings;
  Ring<CameraNotice, 16> camera_notices;
};

// A bit for each mirror, or for each offload. One without a sink counts as attached and known.
struct LinkFlags {
  std::atomic<uint16_t> absent{0}, unknown{0}, reporting{0};
};

// The loop thread is the only writer, except for the requests in `stages_wanted` and `arrays`.
struct LoopReport {
  uint32_t run = 0;
  // Its release store publishes the counters, so that a reader who sees `settled` also sees the last
  // sequence.
  std::atomic<LoopStatus> loop_status;
  Counter generation, sequence;
  std::array<SensorReport, kMaxListEntries> sensors;  // the first counts the loop's frames
  Counter late, non_finite, commands_dropped, neighbour_limited, stale_frames, bad_reports;
  LinkFlags mirrors, offloads;
  Counter heartbeat;  // advances with or without frames
  Counter records_lost;

  Ring<Timing, 65536> timings;
  Ring<int64_t, 65536> applied_ns;  // from the end of an exposure until a driver applied its command
  Ring<StageTimes, 16384> stages;
  std::atomic<bool> stages_wanted{false};  // orders no other data, so it is read relaxed
  Ring<Event, 1024> events;
  FaultShapes fault_shapes;
  ArrayTaps arrays;
  RanksReport ranks;

  void tell(const RankTiming& timing) noexcept {
    if (!ranks.timings.try_push(timing)) records_lost.add();
  }

  void tell(const Timing& timing) noexcept {
    if (!timings.try_push(timing)) records_lost.add();
  }

  void tell(const StageTimes& times) noexcept {
    if (stages_wanted.load(std::memory_order_relaxed) && !stages.try_push(times)) records_lost.add();
  }

  // Fills in when it happened, and in what state.
  void tell(Event event) noexcept {
    const LoopStatus now = loop_status.load(std::memory_order_relaxed);
    event.state = now.state;
    event.cause = now.cause;
    event.engaged = now.engaged;
    event.paused = now.paused;
    event.time_ns = utc_ns();
    event.generation = generation.get();
    event.sequence = sequence.get();
    if (!events.try_push(event)) records_lost.add();
  }
};
static_assert(std::atomic<LoopStatus>::is_always_lock_free);

}  // namespace aortc
