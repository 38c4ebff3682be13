#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_reference(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
