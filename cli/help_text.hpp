// Lays out what --help and `aortc help` print.
#pragma once

#include "cli/command_spec.hpp"

namespace aortc {

// The text is wrapped to the terminal on standard output, if there is one.
std::string help_text(const CommandSpec& command);

}  // namespace aortc
