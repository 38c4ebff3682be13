// What the checks found in one frame, for the state machine to act on.
#pragma once

namespace aortc {

struct FrameHealth {
  bool fresh = true;  // no sensor has stopped
  bool lit = true;
  bool finite = true;
  bool saturated = false;
  bool stale = false;  // the frame is too old to say anything about the sensors
  bool dim = false, frozen = false;
  bool swinging = false;  // for a second already
  bool mirror_lagging = false;
};

}  // namespace aortc
