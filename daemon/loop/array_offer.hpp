#pragma once

#include "pipeline/command/corrector.hpp"
#include "telemetry/loop_report.hpp"

namespace aortc {

// Hands telemetry whichever of one frame's arrays it wants, once the command has left. `header` is the
// command's. A frame that was `lent` has no pixels in the engine's buffer.
void offer_arrays(const MessageHeader& header, const Parameters& parameters, const EngineBuffers& buffers,
                  const Corrector& corrector, bool lent, LoopReport& report) noexcept;

}  // namespace aortc
