#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_interaction(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
