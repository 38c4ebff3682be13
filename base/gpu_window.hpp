// The callback by which a transport maps a file's memory for a GPU, without depending on the GPU code.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace aortc {

// The address at which a GPU reads the first bytes of a file, for the engine's take_in_place(). After the
// window is released, the memory stays pinned until a GPU engine is destroyed.
using GpuWindow = std::shared_ptr<const std::byte>;
inline constexpr size_t kGpuAlignmentBytes = 16;  // of a frame within a window
using OpenWindow = std::function<GpuWindow(int descriptor, size_t bytes)>;

}  // namespace aortc
