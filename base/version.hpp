// The program's version, as the build defines it.
#pragma once

#include <string>

namespace aortc {

std::string program_version();

}  // namespace aortc
