// Turns an engine's correction into each mirror's command, on the loop thread.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/command/controller.hpp"
#include "pipeline/engine/engine.hpp"
#include "pipeline/mirror/disturbance.hpp"
#include "pipeline/mirror/guard.hpp"

namespace aortc {

// All that lies between an engine and the sinks: the Controller, each mirror's Guard and disturbance, and the
// offloads. It allocates only when constructed.
//
// A command is move() and, once it has left, conclude(). A frame has disturb() before these, and update_law()
// and offload() after them. prepare() comes before each frame, and after anything else that changes the
// controller.
class Corrector {
 public:
  // `present` is the command that the mirrors now hold, over all their actuators.
  Corrector(const Parameters& parameters, std::span<const float> present);

  std::span<const float> command(size_t mirror) const noexcept { return guards_[mirror].present(); }
  std::span<const float> step(size_t mirror) const noexcept { return parameters_->mirrors[mirror].step; }
  std::span<const float> modes() const noexcept { return controller_.outputs(); }
  // Over all mirrors: the correction that reached them, and the one at the last mark().
  std::span<const float> held() const noexcept { return controller_.held(); }
  std::span<const float> marked() const noexcept { return marked_; }
  std::span<const float> offload_sum(size_t offload) const noexcept { return offloads_[offload].sum(); }
  MirrorSet ramping() const noexcept;
  MirrorSet outside_limits() const noexcept;
  // Those of these mirrors that have too many actuators at their limits.
  MirrorSet saturated(MirrorSet mirrors) const noexcept;
  // Whether a neighbour limit held the last command back.
  bool restrained() const noexcept;

  void prepare(const EngineBuffers& buffers) noexcept { controller_.prepare(buffers); }
  void warm_cache() const noexcept {
    for (const Guard& guard : guards_) guard.warm_cache();
  }
  // Under a plug-in, this gives move() its correction. It is empty if it would not be finite.
  std::span<const float> run_plugin(uint64_t frame, const EngineBuffers& buffers,
                                    SideProducts& sides) noexcept {
    return controller_.run_plugin(frame, buffers, sides);
  }
  void disturb(uint64_t frame, MirrorSet moving) noexcept;
  // Of the `moving` mirrors, the `closed` ones take the engine's correction, and the others hold theirs.
  void move(MirrorSet moving, int64_t ramp_elapsed_ns, MirrorSet closed = {},
            std::span<const float> from_engine = {}) noexcept;
  void conclude() noexcept;
  // False if the law's state would not have been finite.
  [[nodiscard]] bool update_law(uint64_t frame, const EngineBuffers& buffers, SideProducts& sides) noexcept;
  // Calls `send(offload, values)` for each move that is due at a sink. It says whether the sink took it.
  template <class Send>
  void offload(Send send) noexcept {
    for (size_t at = 0; at < offloads_.size(); ++at) {
      if (advance_offload(at) && send(at, offloads_[at].proposal(parameters_->offloads[at])))
        offloads_[at].accept();
    }
    if (!offloads_.empty()) sum_offloads();
  }

  // The mirror was found at `position`, and ramps from there to where it was going.
  void place(size_t mirror, std::span<const float> position) noexcept;
  void place_offload(size_t offload, std::span<const float> sum) noexcept { offloads_[offload].place(sum); }
  // Just after a frame: remembers the correction from before it, to which rewind() ramps back.
  void mark() noexcept { marked_ = before_frame_; }
  void rewind(MirrorSet mirrors) noexcept;

  void adopt(const Parameters& parameters, MirrorSet closed) noexcept;
  // Continues from the present command, even in the middle of a release.
  void close(MirrorSet mirrors) noexcept;
  // Zeroes the correction and the offloads onto these mirrors, and ramps them away.
  void release(MirrorSet mirrors) noexcept;
  // Releases all, to the offset or to park, and stops each disturbance until it is set anew.
  void abandon(bool to_park) noexcept;

  // Call it only between commands.
  void visit_state(StateVisitor& state);

 private:
  std::span<const float> wanted(size_t mirror) const noexcept;
  std::span<const float> added(size_t mirror) noexcept;
  bool advance_offload(size_t offload) noexcept;
  void sum_offloads() noexcept;

  const Parameters* parameters_;
  Controller controller_;
  std::vector<Guard> guards_;
  std::vector<Disturbance> disturbances_;
  std::vector<Offload> offloads_;
  MirrorSet offloaded_onto_;

  std::vector<float> offloaded_, added_, achieved_, excess_, before_frame_, marked_;  // over all mirrors

  // These describe the command between move() and conclude().
  MirrorSet moving_, closed_;
  std::span<const float> correction_;
};

}  // namespace aortc
