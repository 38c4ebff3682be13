// The reconstructor and the control law, compiled into the matrices and taps that the engine and the
// Controller use.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/array.hpp"
#include "pipeline/common/side.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

class ConfiguredPlugin;
struct PluginLibrary;

// How the matrix's columns for the slopes are stored.
enum class Precision { float32, float16 };

// A matrix that takes long to compute, and what it was computed from.
struct CachedMatrix {
  std::vector<Array> inputs;
  Array matrix;
};

// The carry is the sum over k of output_taps[k] * output + input_taps[k] * product, with the output and the
// product of k + 1 frames ago, and of any bias and probe.
struct FilterTaps {
  // Under `aortc adapt` the whole history is kept whatever the order, so that each new law starts from it.
  size_t history_frames() const { return is_adapted ? kMaxAdaptedOrder : std::max<size_t>(order, 1); }
  bool keeps_products() const { return is_adapted || !input_taps.empty(); }

  size_t order = 0;
  std::vector<float> output_taps, input_taps;  // (order, outputs); the second is empty where all are 0
  bool is_adapted = false;
  std::vector<float> bias, probe;  // one for each output, or empty
};

// A plug-in runs on the host, between the matrix and the basis. The engine therefore gets a gain of -1, no
// limit and no basis, which makes its correction the products. The real limit and basis are here.
struct PluginParameters {
  bool is_used = false;
  std::shared_ptr<const ConfiguredPlugin> configured;  // null in a tool that has not loaded the library
  size_t state_bytes = 0;
  std::vector<float> limit;  // empty if there is none
  Array basis;
};

// A control law as data: see docs/control-laws.md. Its outputs are modes, or else actuators.
struct ControlParameters {
  // For the engine.
  Array matrix;  // (outputs + states, slopes + fed_back + states); without values where there is none
  Precision precision = Precision::float32;
  Array modes_to_commands;         // (actuators, outputs), or without values
  std::vector<float> gain, limit;  // one for each output; no limit is infinity
  CachedMatrix commands_to_modes;  // (outputs, actuators)
  CachedMatrix tracking;           // (states, outputs): moves the states after an output that fell short

  // For the Controller.
  FilterTaps filter;
  size_t states = 0;
  bool known_stable = false;  // whether the poles of the states have been checked
  size_t fed_back = 0;        // the actuators in pseudo-open loop, else 0
  double delay_frames = 1;
  bool fixed_time = true;                // whether side products run on zeros too
  CachedMatrix state_outputs;            // c, at the same address for as long as its values stay
  CachedMatrix augmented;                // `matrix`, where that is more than the reconstructor's
  std::vector<MirrorSet> mirrors_moved;  // for each mode, the mirrors that it moves
  float remainder_retention = 1;         // the share of the Controller's remainder kept per frame
  PluginParameters plugin;

  size_t outputs() const { return gain.size(); }
  size_t rows() const { return outputs() + states; }
  size_t columns() const { return matrix.values.empty() ? 0 : matrix.shape[1]; }
  // Whether the engine multiplies by the basis within a frame.
  bool modal() const { return !modes_to_commands.values.empty(); }
  // Whether the outputs are modes, whoever multiplies them by the basis.
  bool has_basis() const { return !basis().values.empty(); }
  const Array& basis() const { return plugin.is_used ? plugin.basis : modes_to_commands; }
  float output_limit(size_t output) const { return (plugin.limit.empty() ? limit : plugin.limit)[output]; }
  Side inverse_side() const { return plugin.is_used ? kPluginInverseSide : Side::modes; }
  // Without values where the law has no basis, or no states.
  const Array& side_matrix(Side side) const {
    if (side == inverse_side()) return commands_to_modes.matrix;
    return plugin.is_used ? plugin.basis : tracking.matrix;
  }
  size_t side_rows(Side side) const {
    return side_matrix(side).values.empty() ? 0 : side_matrix(side).shape[0];
  }
  size_t side_columns(Side side) const { return side_rows(side) == 0 ? 0 : side_matrix(side).shape[1]; }
  bool same_shape(const ControlParameters& other) const {
    return matrix.shape == other.matrix.shape && outputs() == other.outputs() && modal() == other.modal() &&
           has_basis() == other.has_basis() && precision == other.precision;
  }
};

// Throws InputError. Without its library, a plug-in is left unconfigured and cannot run.
ControlParameters compile_control(const Settings& settings, size_t slopes,
                                  const SharedList<MirrorParameters>& mirrors,
                                  const ControlParameters& previous, const PluginLibrary* library);
// The first, quick half of that, which reads every key.
void check_control_keys(const Settings& settings, size_t slopes, const SharedList<MirrorParameters>& mirrors);

}  // namespace aortc
