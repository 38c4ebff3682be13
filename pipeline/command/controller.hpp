// Runs the control law's recursion and its anti-windup on the loop thread, between one command and the next
// frame.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "pipeline/command/plugin_runner.hpp"
#include "pipeline/common/state_visitor.hpp"
#include "pipeline/control/control_parameters.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

// The part of a closed frame's correction that reached the mirrors, over all their actuators.
struct AppliedCorrection {
  std::span<const float> achieved;  // what reached the mirror; where that is not closed, what is held
  std::span<const float> excess;    // the limits' part in that; only a modal law reads it
  MirrorSet closed;
  bool all_closed = true;
};

// The control law, and the only owner of its history. It works after each command has left, so that all
// an engine adds is `- gain * (matrix @ slopes)`. It allocates only when constructed, with room for any law.
//
// The correction is the law's outputs, through the basis if there is one, plus a remainder. The remainder
// is what keeps the mirror still when the law must take over a shape that it did not make.
class Controller {
 public:
  // With `has_plugin`, every law that it is ever given must be that plug-in.
  Controller(const ControlParameters& control, size_t actuators, bool has_plugin);

  // The correction to apply while the loop is not integrating.
  std::span<const float> held() const noexcept { return held_; }
  // The law's latest outputs, as far as they were achieved.
  std::span<const float> outputs() const noexcept {
    return std::span(outputs_).subspan(slot(0), control_->outputs());
  }

  // Writes the engine's carry and feedback for the next frame.
  void prepare(const EngineBuffers& buffers) noexcept;
  // Returns what stands for the engine's correction under a plug-in, or nothing if that is not finite.
  std::span<const float> run_plugin(uint64_t frame, const EngineBuffers& buffers,
                                    SideProducts& sides) noexcept;
  // The whole correction, given the engine's.
  std::span<const float> correction(std::span<const float> from_engine) noexcept;
  // Continues from what really reached the mirror, so that a limit cannot wind the law up. If that would make
  // its state non-finite, returns false and leaves it as it was.
  [[nodiscard]] bool follow(const EngineBuffers& buffers, const AppliedCorrection& applied_correction,
                            SideProducts& sides) noexcept;
  // Call it after every frame, closed or not.
  void end_frame(uint64_t frame) noexcept;

  // Keeps the history where the new law can use it, and otherwise restarts.
  void adopt(const ControlParameters& control) noexcept;
  // Continues from this correction on one mirror; empty stands for zeros.
  void take_over(const MirrorParameters& mirror, std::span<const float> correction) noexcept;
  // Forgets the law's history, and continues from the held correction.
  void restart_from_held() noexcept;
  // Call it before a mirror joins those that are closed.
  void rejoin() noexcept;

  void visit_state(StateVisitor& state);

 private:
  size_t depth() const noexcept { return control_->filter.history_frames(); }
  size_t slot(size_t age) const noexcept { return (newest_ + age) % depth() * control_->outputs(); }
  std::span<const float> past_correction(size_t age) const noexcept;
  void find_achieved_modes(const EngineBuffers& buffers, const AppliedCorrection& applied_correction,
                           SideProducts& sides) noexcept;
  bool find_next_states(const EngineBuffers& buffers, std::span<const float> achieved,
                        SideProducts& sides) noexcept;

  void settle_history(size_t first, std::span<const float> outputs) noexcept;
  void settle_past_corrections() noexcept;
  void absorb_remainder() noexcept;

  const ControlParameters* control_;
  std::vector<float> held_, remainder_, whole_;  // over the actuators
  bool has_remainder_ = false;
  size_t modes_absorbed_ = 0;
  bool ran_in_part_ = false;  // if set, the modes do not describe the mirrors that were not closed

  std::vector<float> outputs_, products_;  // rings of depth()
  size_t newest_ = 0;
  std::optional<uint64_t> last_frame_;   // which chooses the signs of the next probe
  std::vector<float> scratch_, errors_;  // over the outputs
  std::vector<float> states_, next_states_;
  std::vector<float> past_corrections_;  // a ring, for pseudo-open loop
  size_t newest_correction_ = 0;
  std::optional<PluginRunner> plugin_;
};

}  // namespace aortc
