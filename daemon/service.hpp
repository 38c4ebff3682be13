#pragma once

#include <functional>
#include <span>

#include "config/settings.hpp"

namespace aortc {

// Reads the configuration from its file, at the start and at each reload.
using LoadSettings = std::function<Settings()>;

// The daemon, with a loop for each, from start to exit status. Call it before any other thread exists.
int run_service(std::span<const LoadSettings> loads);

}  // namespace aortc
