// The schema's rows for the reconstructor and the controller.
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr ChoiceOwner law(std::string_view name) { return {"controller.type", name}; }

constexpr KeySpec kControlRows[] = {
    {"reconstructor.matrix", array, any_time, "",
     "the control matrix, of shape (outputs, slopes). The outputs are modes if there is a basis, and "
     "otherwise actuators. For a `state_space` law the shape is (inputs, slopes). Optional, but the loop "
     "cannot close without it"},
    with_unused_cells(
        {"reconstructor.modes_to_commands", array, any_time, "",
         "the modal basis, of shape (actuators of all mirrors, modes). Optional; with it, the control law "
         "acts on modes. Adding or dropping it, or changing the number of modes, needs an open loop"}),
    one_of("reconstructor.precision", restart, "float32|float16", "float32",
           "the data type in which the control matrix is stored. `float16` halves its size, at some cost in "
           "accuracy"),

    one_of("controller.type", any_time, "integrator|iir|state_space|plugin", "integrator",
           "the control law. A change to or from `plugin` needs a restart"),
    {"controller.gain", array, any_time, "",
     "the loop gain per frame, for all outputs or for each. It may have either sign. The integrator needs "
     "it, and for `iir` and `state_space` the default is 1. It is refused with `plugin`"},
    owned_by(
        law("integrator"),
        {"controller.leak", array, any_time, "0",
         "the fraction of its output that the integrator forgets in each frame, for all outputs or for each",
         0, 1}),
    limit("controller.limit", Rounding::down, 0,
          "the largest absolute value of the law's outputs, for all of them or for each. Optional"),
    owned_by(law("iir"), {"controller.numerator", array, any_time, "",
                          "the coefficients b0, b1 and so on of the filter's numerator. There may be up to "
                          "9. Give one list for all outputs, or an array of shape (outputs, taps)"}),
    owned_by(law("iir"), {"controller.denominator", array, any_time, "",
                          "the coefficients a0, a1 and so on of the filter's denominator. There may be up to "
                          "9. Give one list for all outputs, or an array of shape (outputs, taps)"}),
    owned_by(law("state_space"), {"controller.a", array, any_time, "",
                                  "the state transition matrix, of shape (states, states). There may be up "
                                  "to 4096 states, and changing their number needs an open loop"}),
    owned_by(law("state_space"),
             {"controller.b", array, any_time, "", "the input matrix, of shape (states, inputs)"}),
    owned_by(law("state_space"),
             {"controller.c", array, any_time, "", "the output matrix, of shape (outputs, states)"}),
    owned_by(law("state_space"), {"controller.d", array, any_time, "",
                                  "the feedthrough matrix, of shape (outputs, inputs). Optional"}),
    owned_by(law("plugin"),
             {"controller.library", path, restart, "", "the shared library that holds the control law"}),
    owned_by(law("plugin"),
             {"controller.library_sha256", name, restart, "",
              "the SHA-256 hash that the library must have. Optional; a recording always has it"}),
    owned_by(law("plugin"), {"controller.parameters.*", array, any_time, "",
                             "a number or an array that is passed to the plug-in under this name. There may "
                             "be up to 32, under any names. Setting one to `null` drops it"}),
    {"controller.allow_unstable", flag, any_time, "false",
     "whether to accept a control law whose own poles lie outside the unit circle"},
    {"controller.fixed_time", flag, any_time, "true",
     "whether anti-windup does its matrix products in every closed frame. That makes all frames take the "
     "same time. With `false`, it does them only when a limit acts"},
    {"controller.pseudo_open_loop.interaction", array, any_time, "",
     "the interaction matrix, of shape (slopes, actuators). Optional; it turns on pseudo-open-loop control. "
     "Adding or dropping it needs an open loop"},
    {"controller.pseudo_open_loop.delay_frames", number, any_time, "",
     "the delay from a command to the slopes that show it, in frames. It may be fractional", 1,
     kMaxDelayFrames},
    {"controller.adapted.numerator", array, any_time, "",
     "the numerator of each mode's adapted filter, of shape (modes, taps). It acts as that of `iir` does at "
     "a gain of 1, and may have up to 49 taps. `aortc adapt` sets it"},
    {"controller.adapted.denominator", array, any_time, "",
     "the denominator of each mode's adapted filter, of shape (modes, taps). It may have up to 49 taps, and "
     "its poles are not checked. `aortc adapt` sets it"},
    {"controller.adapted.probe", array, any_time, "",
     "the size of the probe that is added to each mode's output. Its sign is a hash of the last frame's "
     "counter. `aortc adapt` sets it",
     0},
    {"controller.adapted.bias", array, any_time, "",
     "a constant that is added to each mode's output, to hold the NCPA shape. `aortc adapt` sets it"},
};

}  // namespace

std::span<const KeySpec> control_rows() { return kControlRows; }

}  // namespace aortc::rows
