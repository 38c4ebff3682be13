#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_dark(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
