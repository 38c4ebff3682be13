// Passes a frame's pixels, slopes, modes and commands to telemetry, on the loop thread.
#pragma once

#include "pipeline/command/corrector.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// Offers the arrays that telemetry wants, once the command has been sent. `header` is the command's. `lent`
// means that the engine read the frame in place, so its buffer has no pixels.
void offer_arrays(const MessageHeader& header, const Parameters& parameters, const EngineBuffers& buffers,
                  const Corrector& corrector, bool lent, LoopReport& report) noexcept;

}  // namespace aortc
