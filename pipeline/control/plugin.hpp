// The user's own law, from a shared library: see docs/control-laws.md.
#pragma once

#include "pipeline/control/aortc_plugin.h"
#include "pipeline/control/control_law.hpp"
#include "pipeline/control/plugin_library.hpp"

namespace aortc {

extern const ControlLaw kPluginLaw;

// What a plug-in made of one shape and one set of parameters. It never changes, and only step() is for the
// loop thread.
class ConfiguredPlugin {
 public:
  struct Setup {
    size_t slopes = 0, outputs = 0, actuators = 0;
    double rate_hz = 0;
    std::vector<std::pair<std::string, Array>> parameters;

    bool operator==(const Setup& other) const;
  };

  // Throws InputError if the plug-in refuses.
  ConfiguredPlugin(const PluginLibrary& library, Setup setup, const Settings& settings);
  ~ConfiguredPlugin() { release(); }
  ConfiguredPlugin(const ConfiguredPlugin&) = delete;
  ConfiguredPlugin& operator=(const ConfiguredPlugin&) = delete;

  const Setup& setup() const noexcept { return setup_; }
  size_t state_bytes() const noexcept { return plan_.state_bytes; }
  bool reads_slopes() const noexcept { return !plan_.ignores_slopes; }
  void step(void* state, const aortc_plugin_frame& frame, float* outputs) const noexcept {
    functions_.step(plan_.constants, state, &frame, outputs);
  }

 private:
  void release() const noexcept;

  const aortc_plugin functions_;
  const Setup setup_;
  std::vector<aortc_plugin_parameter> parameters_;  // they point into setup_
  aortc_plugin_plan plan_{};
};

// Returns `previous`, which may be null, if its setup is the same. Throws InputError.
std::shared_ptr<const ConfiguredPlugin> configure_plugin(const Settings& settings,
                                                         const PluginLibrary& library,
                                                         ConfiguredPlugin::Setup shape,
                                                         std::shared_ptr<const ConfiguredPlugin> previous);

// Throws InputError unless `controller.type: plugin` and `controller.library` come together. This holds with
// no matrix too, since a running daemon cannot load the library later.
void check_plugin_keys(const Settings& settings);

}  // namespace aortc
