// Records the modal telemetry of a closed loop and fills short gaps, so that it can be replayed with other
// gains.
#pragma once

#include <vector>

#include "client/live_loop.hpp"

namespace aortc::calibration::feedback {

// The modes of a closed loop, with a slot for each of the camera's frames.
struct Recording {
  enum class Slot : uint8_t {
    measured,
    skipped,  // by the loop, so the mirror stood still
    lost,     // by telemetry, so the mirror's modes are interpolated
    resumed,  // the first after a gap too long to fill, which takes no slots
  };

  size_t modes = 0;
  size_t missed_frames = 0;
  std::vector<Slot> slots;
  std::vector<float> products, applied;  // (slots, modes)
};

// Records until `frames` slots are measured. Throws if the loop opens or its settings change meanwhile.
Recording record_modes(const LiveLoop& loop, size_t modes, size_t frames);

}  // namespace aortc::calibration::feedback
