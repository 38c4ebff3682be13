#pragma once

#include <string>

namespace aortc {

std::string program_version();

}  // namespace aortc
