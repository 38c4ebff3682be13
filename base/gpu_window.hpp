// How a transport shows a file's memory to a GPU without depending on the GPU code.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace aortc {

// The address at which a GPU reads the first bytes of a file, for the engine's take_in_place(). Once let go,
// the memory stays pinned until a GPU engine ends.
using GpuWindow = std::shared_ptr<const std::byte>;
inline constexpr size_t kGpuAlignmentBytes = 16;  // of a frame in it
using OpenWindow = std::function<GpuWindow(int descriptor, size_t bytes)>;

}  // namespace aortc
