// The last stage before a mirror, which keeps every command safe. It runs on the loop thread.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/common/state_visitor.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"
#include "pipeline/mirror/neighbour_mender.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {

// Owns one mirror's command: its offset, stages, limits and ramps. Whatever it is given, each command is
// finite, within the limits and within one step of the one before. The one exception is a mirror that is
// found outside its limits: it ramps straight to its goal until it is inside. It allocates only when
// constructed.
class Guard {
 public:
  // Ramps from `present` to the offset.
  Guard(const MirrorParameters& mirror, std::span<const float> present);

  std::span<const float> present() const noexcept { return command_; }
  bool ramping() const noexcept { return remaining_ > 0 || catching_up_; }
  // While the mirror is outside its limits, the correction must be zero.
  bool outside_limits() const noexcept { return outside_; }
  size_t saturated_actuators() const noexcept;
  // Whether the neighbour limit held the last command back.
  bool restrained() const noexcept { return restrained_; }

  // Adds a shape, such as a disturbance or an offload, to the offset from the next command on. The controller
  // does not see it. It must be coupled already. Empty stands for zeros.
  void add(std::span<const float> added) noexcept;
  // The same, but ramps from what was added before.
  void ramp_to_added(std::span<const float> added) noexcept;

  // Fetches what command() works on, which a large frame pushes out of the cache.
  void warm_cache() const noexcept;
  // The next command. A ramp under way moves on by `elapsed_ns`, or less if the step limit demands it. A
  // correction that is only `held` has been through the coupling before.
  std::span<const float> command(std::span<const float> correction, int64_t elapsed_ns,
                                 bool held = false) noexcept;
  // Must follow each command(), once that has left: readies the next bounds, and returns the part of the
  // same `correction` that reached the mirror.
  std::span<const float> conclude(std::span<const float> correction, bool integrating) noexcept;
  // After conclude(): what the limits alone made of the correction, less what it would have been without
  // them.
  void write_excess(std::span<const float> correction, std::span<float> excess) const noexcept;

  // The mirror is at `position`. Ramps from there to the goal plus this held correction.
  void place(std::span<const float> position, std::span<const float> correction) noexcept;
  // Switches to new parameters, and ramps to their offset and coupling. If the correction is only `held`, it
  // also ramps to any part of it that the old limits had cut off.
  void adopt(const MirrorParameters& mirror, std::span<const float> correction, bool held) noexcept;
  // What the coupling makes of a correction. Valid until the next call of any member.
  std::span<const float> coupled(std::span<const float> correction) noexcept;
  // These two take over the whole correction, which must be zero from then on, and ramp it away.
  void release() noexcept;
  void release_to_park() noexcept;
  // Stops a release where it is and hands back the correction that is left, if one was under way.
  std::optional<std::span<const float>> interrupt_release() noexcept;

  void visit_state(StateVisitor& state);

 private:
  const std::vector<float>& goal() const noexcept;
  bool limit(std::span<const float> correction, std::span<float> next) noexcept;
  void start_ramp() noexcept;
  void advance_ramp(int64_t elapsed_ns) noexcept;
  void prepare_bounds() noexcept;

  const MirrorParameters* mirror_;
  std::vector<float> command_, next_;
  std::vector<float> base_;  // what the correction is added to: the goal, plus what is left of a ramp
  std::vector<float> added_, coupled_;
  std::vector<float> lower_, upper_;
  std::vector<float> achieved_;
  NeighbourMender mender_;
  bool was_coupled_ = false;  // the last command was made of coupled_
  bool restrained_ = false;
  bool outside_ = false;

  std::vector<double> ramp_span_;  // from the goal back to where the ramp began; may exceed float32
  double remaining_ = 0;           // the fraction of it still to go
  double largest_advance_ = 1;     // the fraction that one step allows
  bool catching_up_ = false;       // rounding has left the command a step short of the ramp's end
  bool releasing_ = false;
  bool parking_ = false;
};

}  // namespace aortc
