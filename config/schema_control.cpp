// The schema's rows for the reconstructor and the controller.
#include "config/schema_rows.hpp"

namespace aortc::rows {
namespace {

constexpr ChoiceOwner law(std::string_view name) { return {"controller.type", name}; }

constexpr KeySpec kControlRows[] = {
    {"reconstructor.matrix", array, any_time, "", "the control matrix, from slopes to actuators or modes"},
    with_unused_cells(
        {"reconstructor.modes_to_commands", array, any_time, "", "the basis, of shape (actuators, modes)"}),
    one_of("reconstructor.precision", restart, "float32|float16", "float32", "how the matrix is stored"),

    one_of("controller.type", any_time, "integrator|iir|state_space|plugin", "integrator", "the control law"),
    {"controller.gain", array, any_time, "", "the gain per frame"},
    owned_by(law("integrator"), {"controller.leak", array, any_time, "0",
                                 "the fraction that an integrator forgets each frame", 0, 1}),
    limit("controller.limit", Rounding::down, 0, "the largest size of a mode"),
    owned_by(law("iir"), {"controller.numerator", array, any_time, "", "the filter's b0, b1, ..."}),
    owned_by(law("iir"), {"controller.denominator", array, any_time, "", "the filter's a0, a1, ..."}),
    owned_by(law("state_space"), {"controller.a", array, any_time, "", "the matrix from states to states"}),
    owned_by(law("state_space"), {"controller.b", array, any_time, "", "the matrix from inputs to states"}),
    owned_by(law("state_space"), {"controller.c", array, any_time, "", "the matrix from states to outputs"}),
    owned_by(law("state_space"), {"controller.d", array, any_time, "", "the matrix from inputs to outputs"}),
    owned_by(law("plugin"), {"controller.library", path, restart, "", "the plug-in's shared library"}),
    owned_by(law("plugin"),
             {"controller.library_sha256", name, restart, "", "the hash that the library must have"}),
    owned_by(law("plugin"), {"controller.parameters.*", array, any_time, "", "a value for the plug-in"}),
    {"controller.allow_unstable", flag, any_time, "false", "whether poles may lie outside the unit circle"},
    {"controller.fixed_time", flag, any_time, "true",
     "whether anti-windup takes its time even when no limit acts"},
    {"controller.pseudo_open_loop.interaction", array, any_time, "", "the slopes that each actuator causes"},
    {"controller.pseudo_open_loop.delay_frames", number, any_time, "",
     "the frames from a command to the slopes that show it", 1, kMaxDelayFrames},
    {"controller.adapted.numerator", array, any_time, "", "set by aortc adapt: each mode's b0, b1, ..."},
    {"controller.adapted.denominator", array, any_time, "", "set by aortc adapt: each mode's a0, a1, ..."},
    {"controller.adapted.probe", array, any_time, "", "set by aortc adapt: the size of each mode's probe", 0},
    {"controller.adapted.bias", array, any_time, "", "set by aortc adapt: added to each mode every frame"},
};

}  // namespace

std::span<const KeySpec> control_rows() { return kControlRows; }

}  // namespace aortc::rows
