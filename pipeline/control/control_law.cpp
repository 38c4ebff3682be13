#include "pipeline/control/control_law.hpp"

#include <stdexcept>

#include "config/settings.hpp"
#include "pipeline/control/iir.hpp"
#include "pipeline/control/integrator.hpp"
#include "pipeline/control/plugin.hpp"
#include "pipeline/control/state_space.hpp"

namespace aortc {

std::span<const ControlLaw* const> control_laws() {
  static constexpr const ControlLaw* kAll[] = {&kIntegratorLaw, &kIirLaw, &kStateSpaceLaw, &kPluginLaw};
  return kAll;
}

const ControlLaw& configured_control_law(const Settings& settings) {
  const std::string name = settings.text("controller.type");
  for (const ControlLaw* law : control_laws()) {
    if (law->name == name) return *law;
  }
  throw std::logic_error("the list of control laws lacks " + name);
}

std::vector<float> ControlLaw::gains(const Settings& settings, size_t outputs, std::string_view item) const {
  return needs_gain || settings.has("controller.gain") ? settings.vector("controller.gain", outputs, item)
                                                       : std::vector(outputs, 1.0F);
}

}  // namespace aortc
