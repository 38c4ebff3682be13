#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_delay(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
