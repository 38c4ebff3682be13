// Follows the mirrors' drivers, and tells the corrector where each mirror is found: see "Where the mirror is"
// in docs/operating.md. For the loop thread. It allocates only when constructed.
#pragma once

#include <vector>

#include "daemon/loop/frame_cycle.hpp"
#include "daemon/loop/loop_state_machine.hpp"
#include "daemon/loop/output.hpp"
#include "daemon/loop/tape_writer.hpp"

namespace aortc {

// Each mirror is where its journal says, or else parked.
std::vector<float> starting_positions(Output& output, const Parameters& parameters);

class PositionTracker {
 public:
  PositionTracker(Output& output, FrameCycle& cycle, LoopStateMachine& states, TapeWriter& tape_writer);

  // Takes up the offloads' sums, and gives the state machine its first state.
  void start_from_last_run(int64_t now_ns);
  // Until this call, a start that fails leaves the last run's ending as it was.
  void begin_run() noexcept;
  // Keeps in the journals how the run would have ended, were it killed now.
  void record_ending() noexcept;
  void end_run() noexcept;

  // Returns whether any driver came, left or reported.
  bool follow_drivers(int64_t now_ns) noexcept;
  // Whether an order should wait for the first report of a driver that has just connected.
  bool awaits_driver(int64_t now_ns) const noexcept;
  // Places the mirrors that an order's `from` names: all of them, or none. `obstacle` is what would keep the
  // loop from closing.
  Refusal place_as_stated(const MirrorOrder& order, Refusal obstacle) noexcept;

 private:
  bool follow_mirror(size_t mirror, int64_t now_ns) noexcept;
  bool follow_offload(size_t offload, int64_t now_ns) noexcept;
  void take_shape(size_t mirror, int64_t now_ns) noexcept;
  std::span<const float> decoded(const MirrorLink& link, std::span<const std::byte> sent,
                                 std::span<const float> present) noexcept;
  void place(size_t mirror, std::span<const float> position) noexcept;
  void place_offload(size_t offload, std::span<const float> sum) noexcept;

  Output& output_;
  FrameCycle& cycle_;
  LoopStateMachine& states_;
  TapeWriter& tape_writer_;
  std::vector<float> decoded_;  // room for any mirror's or offload's position
  bool running_ = false;
};

}  // namespace aortc
