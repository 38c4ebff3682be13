#include "base/version.hpp"

namespace aortc {

std::string program_version() { return AORTC_VERSION; }

}  // namespace aortc
