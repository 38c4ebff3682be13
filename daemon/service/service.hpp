// The daemon's entry point, which starts the loops and serves signals and control requests on the main
// thread.
#pragma once

#include <span>

#include "config/settings.hpp"

namespace aortc {
namespace ranks {
class Group;
}

// Runs a loop for each configuration, and returns the exit status. Call it before any other thread exists.
int run_service(std::span<const LoadSettings> loads, ranks::Group* ranks = nullptr);

}  // namespace aortc
