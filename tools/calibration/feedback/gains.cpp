#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_gains(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
