// Keeps the result of `calibrate all`: its files in a new folder, and its keys in the loop's configuration.
#pragma once

#include <filesystem>
#include <map>

#include "client/live_loop.hpp"

namespace aortc::calibration {

// Throws InputError unless CONFIG is the running daemon's own file, and this user may replace it. Returns a
// name of that file in the folder from which the daemon takes its relative paths, which a link's is not.
std::string own_configuration(const LiveLoopArguments& link);

// Makes NAME.calibration-N beside NAME.yaml, with the first number that is free.
std::filesystem::path make_result_folder(const std::filesystem::path& config);

// Writes the daemon's unsaved changes into CONFIG and keeps the old file. The daemon reloads it, unless that
// would change a value. If the daemon cannot load it, the old file returns and this throws.
// `written` has the files of keys whose arrays a step has put in `folder` already. A CONFIG that cannot be
// edited is left alone, and a whole configuration is saved in `folder` instead. Prints which it did.
void keep_result(const LiveLoopArguments& link, const std::filesystem::path& folder,
                 const std::map<std::string, std::filesystem::path>& written);

}  // namespace aortc::calibration
