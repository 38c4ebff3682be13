// Checks for measurements that need the loop to stay closed and its telemetry to have few gaps.
#pragma once

#include "client/sample_stream.hpp"

namespace aortc::calibration::feedback {

// Throws unless the loop is closed on every mirror.
void require_closed(const LiveLoop& loop);
// The next sample. Throws if the loop has left the closed state.
Sample next_closed(SampleStream& stream, uint64_t first_generation = 0);
// Throws if `wanted` samples have been received and under a quarter of those received could be used.
void check_yield(size_t used, size_t received, size_t wanted);

}  // namespace aortc::calibration::feedback
