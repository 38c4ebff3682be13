#pragma once

#include <span>

#include "config/settings.hpp"

namespace aortc {

// The daemon, with a loop for each, from start to exit status. Call it before any other thread exists.
int run_service(std::span<const LoadSettings> loads);

}  // namespace aortc
