#pragma once

#include <functional>

#include "config/settings.hpp"

namespace aortc {

// Reads the configuration from its file, at the start and at each reload.
using LoadSettings = std::function<Settings()>;

// The daemon, from start to exit status. Call it before any other thread exists.
int run_service(const LoadSettings& load);

}  // namespace aortc
