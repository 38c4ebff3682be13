// `aortc calibrate`: declares a subcommand for each calibration step.
#include "cli/command_line.hpp"

namespace aortc {
namespace calibration {

// Each is defined in the file of that name.
void declare_all(Command& command);
void declare_dark(Command& command);
void declare_geometry(Command& command);
void declare_reference(Command& command);
void declare_delay(Command& command);
void declare_interaction(Command& command);
void declare_matrix(Command& command);
void declare_transfer(Command& command);
void declare_gains(Command& command);

}  // namespace calibration

void declare_calibrate(Command& command) {
  using namespace calibration;
  command.subcommands({
      {"all", "Take a dark bench to a closed loop, and save the result", declare_all},
      {"dark", "Average frames taken with no light", declare_dark},
      {"geometry", "Find a sensor's boxes or pupils in a frame", declare_geometry},
      {"reference", "Average the slopes of a flat wavefront", declare_reference},
      {"delay", "Measure the frames from a command to the slopes that show it", declare_delay},
      {"interaction", "Measure the slopes that each actuator or mode causes", declare_interaction},
      {"matrix", "Invert an interaction matrix", declare_matrix},
      {"transfer", "Measure how the closed loop rejects a disturbance", declare_transfer},
      {"gains", "Find each mode's best gain from closed-loop telemetry", declare_gains},
  });
}

}  // namespace aortc
