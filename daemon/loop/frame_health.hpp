// What the checks found in one frame, for the state machine to act on.
#pragma once

#include "pipeline/mirror/mirror_parameters.hpp"

namespace aortc {

struct FrameHealth {
  bool fresh = true;  // no sensor has stopped
  bool lit = true;
  bool finite = true;
  MirrorSet saturated;
  bool stale = false;  // the frame is too old to say anything about the sensors
  bool dim = false, frozen = false;
  MirrorSet swinging;  // for a second already
  MirrorSet mirror_lagging;
};

}  // namespace aortc
