// Runs a calibration step or a lamp's command as a child process, on this process's terminal.
#pragma once

#include <string>
#include <vector>

#include "cli/stop_signals.hpp"

namespace aortc::calibration {

// Throws if a signal has asked this process to stop.
void throw_if_stopped(StopSignals& stop);

// Both return the exit status. If a signal asks this process to stop, they end the child with all that
// it has started, and throw. A shell command gets SIGTERM first, and a few seconds to tidy up.
int run_aortc(std::vector<std::string> arguments, StopSignals& stop);
int run_shell(const std::string& command, StopSignals& stop);

}  // namespace aortc::calibration
