#include "bench/law.hpp"

#include <algorithm>

#include "pipeline/control/adapted_law.hpp"
#include "pipeline/control/iir.hpp"
#include "pipeline/control/plugin.hpp"

namespace aortc::bench {
namespace {

// Writes the integrator as an IIR filter, with an extra pole and zero that cancel.
void impose_filter(Settings& settings) {
  constexpr float kZero = 0.25F;
  const auto retention = static_cast<float>(1 - settings.number("controller.leak"));
  settings.erase("controller.leak");
  settings.set("controller.type", std::string(kIirLaw.name));
  settings.set("controller.numerator", Array::from({2}, {1, -kZero}));
  settings.set("controller.denominator", Array::from({3}, {1, -(retention + kZero), retention * kZero}));
}

// Writes the integrator as adapt's overlay. The further taps are 0, and take as long as any.
void impose_adapted(Settings& settings) {
  constexpr size_t kTaps = 32;
  std::vector<float> numerator(kTaps), denominator(kTaps + 1);
  numerator[0] = static_cast<float>(settings.number("controller.gain"));
  denominator[0] = 1;
  denominator[1] = static_cast<float>(settings.number("controller.leak") - 1);
  settings.set(kAdaptedNumeratorKey, Array::from({kTaps}, std::move(numerator)));
  settings.set(kAdaptedDenominatorKey, Array::from({kTaps + 1}, std::move(denominator)));
  settings.set(kProbeKey, 0.0);
  settings.set(kBiasKey, 0.0);
}

void impose_plugin(Settings& settings) {
  settings.set("controller.type", std::string(kPluginLaw.name));
  for (const std::string name : {"gain", "leak"}) {
    settings.set("controller.parameters." + name, settings.value("controller." + name));
    settings.erase("controller." + name);
  }
}

}  // namespace

std::vector<std::string_view> law_case_names() {
  std::vector<std::string_view> names;
  for (const LawCase& law : kLawCases) names.push_back(law.name);
  return names;
}

const LawCase* law_case_named(std::string_view name) {
  const auto* found = std::ranges::find(kLawCases, name, &LawCase::name);
  return found == std::end(kLawCases) ? nullptr : found;
}

void set_equivalent_law(const LawCase& law, const Shape& shape, Settings& settings) {
  const size_t actuators = shape.actuators;
  if (law.as_filter) impose_filter(settings);
  if (law.as_adapted) impose_adapted(settings);
  if (law.as_plugin) {
    impose_plugin(settings);
  } else {
    for (const char* key : {kPluginLibraryKey, kPluginHashKey, "controller.parameters"}) settings.erase(key);
  }
  if (law.pseudo_open_loop) {
    settings.set("controller.pseudo_open_loop.interaction",
                 Array::from({shape.slopes(), actuators}, std::vector<float>(shape.slopes() * actuators)));
    settings.set("controller.pseudo_open_loop.delay_frames", 1.5);
  }
  if (law.modal) {
    std::vector<float> identity(actuators * actuators);
    for (size_t at = 0; at < actuators; ++at) identity[at * actuators + at] = 1;
    settings.set("reconstructor.modes_to_commands", Array::from({actuators, actuators}, std::move(identity)));
  }
}

}  // namespace aortc::bench
