// Refuses to calibrate on a mirror that still holds a correction, as it does after `ctl open`.
#pragma once

#include "cli/command_line.hpp"
#include "client/live_loop.hpp"
#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc::calibration {

struct FlatMirrorArgument {
  void declare(Command& command);
  // Throws if the mirror's command is not its offset, unless --keep-correction was given.
  void check(const MirrorParameters& mirror, std::span<const float> command) const;
  // The same for every mirror, in the loop's next frame.
  void check(const LiveLoop& loop) const;

  bool keep_correction = false;
};

}  // namespace aortc::calibration
