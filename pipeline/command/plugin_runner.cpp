#include "pipeline/command/plugin_runner.hpp"

#include <algorithm>
#include <utility>

#include "pipeline/common/denormals.hpp"
#include "pipeline/control/plugin.hpp"
#include "pipeline/mirror/vector_passes.hpp"

namespace aortc {

PluginRunner::PluginRunner(size_t actuators)
    : state_(AORTC_PLUGIN_MAX_STATE_BYTES / sizeof(uint32_t)),
      outputs_(std::max(kMaxModes, actuators)),
      mapped_(actuators) {}

bool PluginRunner::needs_collect(const ControlParameters& control) noexcept {
  return control.has_basis() || (control.plugin.configured && control.plugin.configured->reads_slopes());
}

std::span<const float> PluginRunner::run(const ControlParameters& control, uint64_t frame,
                                         const EngineBuffers& buffers, std::span<const float> applied,
                                         std::span<const float> held, SideProducts& sides) noexcept {
  const ConfiguredPlugin* plugin = control.plugin.configured.get();
  const std::span<const float> products = buffers.correction;
  // A bad frame must not reach the state, just as it does not under the built-in laws.
  if (plugin == nullptr || !all_finite(products)) return {};
  const FlushDenormals flush;
  const auto outputs = std::span(outputs_).first(control.outputs());
  plugin->step(state_.data(),
               {.counter = frame,
                .restarted = std::exchange(restarted_, false),
                .slopes = plugin->reads_slopes() ? buffers.slopes.data() : nullptr,
                .products = products.data(),
                .applied = applied.data(),
                .correction = held.data()},
               outputs.data());
  if (all_finite(outputs)) {
    const std::span<const float> limit = control.plugin.limit;
    for (size_t at = 0; at < limit.size(); ++at)
      outputs[at] = std::min(std::max(outputs[at], -limit[at]), limit[at]);
    if (!control.has_basis()) return outputs;
    std::ranges::fill(mapped_, 0.0F);
    sides.add(kPluginBasisSide, outputs, mapped_);
    if (all_finite(mapped_)) return mapped_;
  }
  // What made these outputs is probably in the state, and would spoil all later ones.
  restart();
  return {};
}

void PluginRunner::adopt(const ControlParameters& control) noexcept {
  if (control.plugin.state_bytes == state_bytes_) return;
  restart();
  state_bytes_ = control.plugin.state_bytes;
}

void PluginRunner::restart() noexcept {
  std::ranges::fill(state_words(), 0U);
  restarted_ = true;
}

void PluginRunner::visit_state(StateVisitor& state) {
  state.values("plugin_state", state_words());
  state.number("plugin_restarted", restarted_);
}

std::span<uint32_t> PluginRunner::state_words() noexcept {
  return std::span(state_).first((state_bytes_ + sizeof(uint32_t) - 1) / sizeof(uint32_t));
}

}  // namespace aortc
