// Writes the manual page aortc(1) from the declared commands, so that it always matches the program.
#pragma once

#include "cli/command_spec.hpp"

namespace aortc {

// Returns roff, for the man macros.
std::string manual_page(const CommandSpec& program);

}  // namespace aortc
