#include "pipeline/control/plugin.hpp"

#include <spdlog/fmt/fmt.h>

#include <cstring>

#include "base/error.hpp"
#include "base/same_bits.hpp"
#include "config/choices.hpp"
#include "config/settings.hpp"

namespace aortc {
namespace {

constexpr std::string_view kParametersKey = "controller.parameters";

}  // namespace

const ControlLaw kPluginLaw{.name = "plugin", .is_plugin = true};

bool ConfiguredPlugin::Setup::operator==(const Setup& other) const {
  const auto same = [](const auto& one, const auto& another) {
    return one.first == another.first && one.second.shape == another.second.shape &&
           have_same_bits(one.second.values, another.second.values);
  };
  return slopes == other.slopes && outputs == other.outputs && actuators == other.actuators &&
         rate_hz == other.rate_hz && std::ranges::equal(parameters, other.parameters, same);
}

ConfiguredPlugin::ConfiguredPlugin(const PluginLibrary& library, Setup setup, const Settings& settings)
    : functions_(*library.functions), setup_(std::move(setup)) {
  for (const auto& [name, array] : setup_.parameters) {
    parameters_.push_back(
        {name.c_str(), array.values.data(), array.values.size(), array.shape.data(), array.shape.size()});
  }
  const aortc_plugin_setup offered{setup_.slopes,  setup_.outputs,     setup_.actuators,
                                   setup_.rate_hz, parameters_.data(), parameters_.size()};
  const KeepFloatModes keep;
  if (!functions_.configure(&offered, &plan_)) {
    const std::string_view why(plan_.error, strnlen(plan_.error, sizeof plan_.error));
    settings.fail(kParametersKey,
                  "the plug-in refused them: " + (why.empty() ? "it gave no reason" : printable(why)));
  }
  if (plan_.state_bytes > AORTC_PLUGIN_MAX_STATE_BYTES) {
    release();
    settings.fail(kParametersKey,
                  fmt::format("found that the plug-in wants a state of {} bytes, expected at most {}",
                              plan_.state_bytes, AORTC_PLUGIN_MAX_STATE_BYTES));
  }
}

void ConfiguredPlugin::release() const noexcept {
  if (functions_.release != nullptr) functions_.release(plan_.constants);
}

std::shared_ptr<const ConfiguredPlugin> configure_plugin(const Settings& settings,
                                                         const PluginLibrary& library,
                                                         ConfiguredPlugin::Setup shape,
                                                         std::shared_ptr<const ConfiguredPlugin> previous) {
  shape.rate_hz = settings.has("rate_hz") ? settings.number("rate_hz") : 0;
  for (const std::string& key : settings.keys_below(kParametersKey))
    shape.parameters.emplace_back(key.substr(kParametersKey.size() + 1), settings.array(key));
  if (previous && previous->setup() == shape) return previous;
  return std::make_shared<const ConfiguredPlugin>(library, std::move(shape), settings);
}

void check_plugin_keys(const Settings& settings) {
  if (!configured_control_law(settings).is_plugin)
    return settings.refuse_if_given(kPluginLibraryKey, "controller.type: plugin");
  if (!settings.has(kPluginLibraryKey))
    settings.fail(kPluginLibraryKey, "missing, expected the plug-in's file, which is loaded at the start");
  checked_choice(settings, "controller.type");
  settings.refuse_if_given("controller.gain", "a built-in law; a plug-in has controller.parameters");
}

}  // namespace aortc
