#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_geometry(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
