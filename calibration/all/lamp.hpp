// Has the calibration lamp switched, by the user or by their commands, and checks it in the camera's frames.
#pragma once

#include "cli/command_line.hpp"
#include "cli/stop_signals.hpp"
#include "client/live_loop.hpp"

namespace aortc::calibration {

enum class LampState { off, on };

struct LampArguments {
  void declare(Command& command);
  // Throws InputError if there is neither a command for this state nor a terminal to ask on.
  void require(LampState state) const;
  const std::string& command_for(LampState state) const { return state == LampState::on ? on : off; }

  std::string off, on;
};

// Prints the request and waits for Enter. Throws if the input ends or a signal arrives.
void await_enter(const std::string& request, StopSignals& stop);

// Returns once the sensor's frames are dark, or are steadily lit and not saturated. Lit means brighter than
// the dark in `loop`'s settings. A user is asked again until then; after a command, the timeout throws.
void switch_lamp(LampState state, const LampArguments& lamp, const LiveLoop& loop, const std::string& sensor,
                 StopSignals& stop);

}  // namespace aortc::calibration
