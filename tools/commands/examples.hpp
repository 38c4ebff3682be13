// The examples that end each command's help, and its part of the manual page.
#pragma once

#include "cli/command_line.hpp"

namespace aortc {

std::span<const Example> command_examples();

}  // namespace aortc
