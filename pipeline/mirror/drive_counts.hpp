// Compiles the settings of a mirror whose driver takes whole counts.
#pragma once

#include <string>

#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

// Reads the `counts` of the mirror at `key`, and narrows its limits so that they hold after rounding. Throws
// InputError.
void add_drive_counts(const Settings& settings, const std::string& key, MirrorParameters& mirror);

}  // namespace aortc
