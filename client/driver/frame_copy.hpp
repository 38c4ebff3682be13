// Copies a camera's pixels into a stream, past the processor's caches if the frame is large.
#pragma once

#include <cstddef>
#include <span>

namespace aortc::driver {

// From this size on, a frame is written with non-temporal stores. They need not first fetch each line from
// its last reader, and a GPU reads memory about twice as fast as lines that lie dirty in a core's cache.
inline constexpr size_t kNonTemporalFrameBytes = size_t{512} << 10;

// `pixels` are all or part of a frame of `frame_bytes`. Pixels that are already in their place are left
// there.
void copy_into_stream(std::span<const std::byte> pixels, std::byte* place, size_t frame_bytes) noexcept;

}  // namespace aortc::driver
