#include "pipeline/parameters/load_configuration.hpp"

#include "pipeline/parameters/parameters.hpp"

namespace aortc {

Settings load_configuration(const ConfigArguments& config) {
  Settings settings = config.load(Files::pending);
  read_pending_files(settings);
  return settings;
}

void read_pending_files(Settings& settings) {
  if (!settings.has_pending_files()) return;
  check_without_algebra(settings);
  settings.finish_reading();
}

}  // namespace aortc
