// Loads a user's configuration with its array files. Only compiling shows what shape each key wants, so that
// is when a file's array is chosen, checked and read.
#pragma once

#include "config/config_arguments.hpp"

namespace aortc {

// Both throw InputError.
// `for_ranks` keeps the large matrices on disk, in the state folder.
Settings load_configuration(const ConfigArguments& config, bool for_ranks = false);
// For settings that were loaded with Files::pending, and perhaps changed since.
void read_pending_files(Settings& settings);

}  // namespace aortc
