// Maps a stream for the GPU, so that an engine can read its frames in place.
#pragma once

#include "base/clock.hpp"
#include "base/gpu_window.hpp"
#include "transport/shm/stream.hpp"

namespace aortc::shm {

// The GPU keeps the pages that the file had. If the file is truncated and refilled, the stream looks whole,
// but the GPU would see its last frame for ever. Truncation also discards private copies of the file's pages,
// so a mark in one of those reveals it.
class StreamWindow {
 public:
  // Throws std::runtime_error.
  StreamWindow(const Stream& stream, const OpenWindow& open)
      : frame_bytes_(stream.layout().frame_bytes),
        bytes_(sizeof(Header) + stream.layout().slices * frame_bytes_),
        copy_(stream.descriptor(), bytes_, GuardedMapping::Mode::private_copy) {
    store_shared(mark(), mark_value_);
    window_ = open(stream.descriptor(), bytes_);
  }

  bool current() const noexcept { return load_shared(mark()) == mark_value_; }
  // Null where the GPU cannot read it.
  const void* slice(size_t index) const noexcept {
    const size_t offset = sizeof(Header) + index * frame_bytes_;
    return offset % kGpuAlignmentBytes == 0 && current() ? window_.get() + offset : nullptr;
  }

 private:
  int64_t& mark() const noexcept {
    return reinterpret_cast<int64_t*>(copy_.begin())[(bytes_ - 1) / sizeof(int64_t)];
  }

  const size_t frame_bytes_, bytes_;
  const int64_t mark_value_ = ~steady_ns();  // which no frame will hold by chance
  const GuardedMapping copy_;
  GpuWindow window_;
};

}  // namespace aortc::shm
