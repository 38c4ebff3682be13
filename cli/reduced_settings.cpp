#include "cli/reduced_settings.hpp"

#include "pipeline/parameters/load_configuration.hpp"

namespace aortc {

void configure_offline_closed_loop(Settings& settings) {
  for (const auto& name : settings.names("sensors")) {
    for (const char* pairing : {".sync", ".reuse", ".max_age_s"}) settings.erase("sensors." + name + pairing);
  }
  for (const auto& name : settings.names("mirrors")) settings.erase("mirrors." + name + ".park");
  settings.set("start", std::string("closed"));
}

Settings load_uncalibrated(const ConfigArguments& config, std::initializer_list<const char*> sensor_keys) {
  auto overrides = config.overrides();
  overrides.insert(overrides.end(), {"reconstructor=null", "controller=null", "offloads=null"});
  for (const auto& name : config.load(Files::skip).names("sensors")) {
    for (const char* key : sensor_keys) overrides.push_back("sensors." + name + key + "=null");
  }
  return load_configuration({.file = config.file, .assignments = overrides});
}

}  // namespace aortc
