#include "pipeline/control/state_space.hpp"

#include <spdlog/fmt/fmt.h>

#include "config/settings.hpp"

namespace aortc {
namespace {

StateSpace read_state_space(const Settings& settings, size_t inputs, size_t outputs, bool modal) {
  const auto is_square = [](const ArrayShape& shape) {
    const size_t side = std::ranges::max(shape);
    return side <= kMaxStates && shapes_match(shape, {side, side});
  };
  const WantedShape square{is_square,
                           fmt::format("shape (states, states), with at most {} states", kMaxStates),
                           kMaxStates * kMaxStates};
  const size_t states = std::ranges::max(settings.array("controller.a", square).shape);
  const std::string output_axis = modal ? "modes of reconstructor.modes_to_commands" : "actuators";
  StateSpace system;
  system.a = settings.matrix("controller.a", states, states, "(states, states)");
  system.b = settings.matrix("controller.b", states, inputs,
                             "(states of controller.a, rows of reconstructor.matrix)");
  system.c =
      settings.matrix("controller.c", outputs, states, "(" + output_axis + ", states of controller.a)");
  if (settings.has("controller.d"))
    system.d = settings.matrix("controller.d", outputs, inputs,
                               "(" + output_axis + ", rows of reconstructor.matrix)");
  return system;
}

}  // namespace

const ControlLaw kStateSpaceLaw{
    .name = "state_space", .read_states = read_state_space, .poles_key = "controller.a"};

}  // namespace aortc
