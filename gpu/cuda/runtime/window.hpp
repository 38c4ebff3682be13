// Frees GPU windows, the pinned mappings through which a kernel reads a camera's shared memory in place.
#pragma once

namespace aortc {

// Frees the windows that nobody holds any more. It would never return beside a persistent kernel.
void close_abandoned_windows() noexcept;

}  // namespace aortc
