// The descriptor of a control law, and the list of them. Code outside pipeline/ asks a descriptor what
// it needs to know, and never compares its name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/control/algebra.hpp"
#include "pipeline/control/control_parameters.hpp"

namespace aortc {

// The law of one output as polynomials in 1 / z, with the gain and without the minus sign of the feedback.
struct TransferFunction {
  std::vector<double> numerator, denominator;
};

// A law filters each output by itself, has states or is a plug-in, and sets only the members for its kind.
// Its functions throw InputError.
struct ControlLaw {
  bool has_states() const { return read_states != nullptr; }
  // Returns `controller.gain` for each of `outputs` things called `item`, or ones if the law can do without
  // it.
  std::vector<float> gains(const Settings& settings, size_t outputs, std::string_view item = "output") const;

  std::string_view name;  // one of the choices of `controller.type`
  bool needs_gain = false;
  bool is_plugin = false;  // if so nothing is known of it, not even that it is linear
  // What `aortc check` prints after the name. It may be null.
  std::string (*details)(const ControlParameters& control) = nullptr;

  // A filter fills in the taps for the gain that `control` holds, and may scale that gain.
  void (*add_taps)(const Settings& settings, ControlParameters& control) = nullptr;
  // It also describes itself to the tools that model or export the loop, with a function for each gain.
  std::vector<TransferFunction> (*transfer_functions)(const Settings& settings,
                                                      std::span<const float> gains) = nullptr;

  // A law with states returns its matrices. Its inputs are the rows of the reconstructor's matrix.
  StateSpace (*read_states)(const Settings& settings, size_t inputs, size_t outputs, bool modal) = nullptr;
  std::string_view poles_key;  // the key that is refused if the states are unstable
};

std::span<const ControlLaw* const> control_laws();

// The law that `controller.type` names.
const ControlLaw& configured_control_law(const Settings& settings);

}  // namespace aortc
