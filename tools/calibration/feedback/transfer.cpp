#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_transfer(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
