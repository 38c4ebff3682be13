#include "pipeline/parameters/load_configuration.hpp"

#include "base/state_folder.hpp"
#include "pipeline/parameters/parameters.hpp"

namespace aortc {

Settings load_configuration(const ConfigArguments& config, bool for_ranks) {
  Settings settings = config.load(Files::pending);
  if (for_ranks) settings.keep_matrices_on_disk(state_folder());
  read_pending_files(settings);
  return settings;
}

void read_pending_files(Settings& settings) {
  if (!settings.has_pending_files()) return;
  check_without_algebra(settings);
  settings.finish_reading();
}

}  // namespace aortc
