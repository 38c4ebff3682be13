// Calls a plug-in law on the loop thread, and owns its block of state.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pipeline/common/state_visitor.hpp"
#include "pipeline/control/control_parameters.hpp"
#include "pipeline/engine/engine.hpp"

namespace aortc {

// It allocates only when constructed, with room for any plug-in. Each `control` must be a plug-in's.
class PluginRunner {
 public:
  explicit PluginRunner(size_t actuators);

  // Whether run() reads what an engine gives only after collect().
  static bool needs_collect(const ControlParameters& control) noexcept;

  // Between frames: offers the last outputs, so that one which the plug-in leaves unwritten stays put.
  void prepare(std::span<const float> applied) noexcept { copy_values(applied, outputs_.data()); }
  // Returns the correction over all actuators, or nothing if it is not finite. `held` is the last one, and
  // `applied` the outputs that it stands for.
  std::span<const float> run(const ControlParameters& control, uint64_t frame, const EngineBuffers& buffers,
                             std::span<const float> applied, std::span<const float> held,
                             SideProducts& sides) noexcept;
  // Of the last run(), within `controller.limit`.
  float output(size_t at) const noexcept { return outputs_[at]; }

  // The state lasts through new parameters, unless its size changes.
  void adopt(const ControlParameters& control) noexcept;
  void restart() noexcept;
  void visit_state(StateVisitor& state);

 private:
  std::span<uint32_t> state_words() noexcept;

  std::vector<uint32_t> state_;  // zeros beyond state_bytes_
  size_t state_bytes_ = 0;
  bool restarted_ = true;
  std::vector<float> outputs_, mapped_;
};

}  // namespace aortc
