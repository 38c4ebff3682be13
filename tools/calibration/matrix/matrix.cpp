#include "tools/command_line.hpp"

namespace aortc::calibration {

void declare_matrix(Command& /*command*/) {}  // PLACEHOLDER

}  // namespace aortc::calibration
