// Copies parameters to the GPU beside a running loop. The change thread uses it.
#pragma once

#include <atomic>
#include <span>

#include "base/array.hpp"
#include "gpu/cuda/runtime/handles.hpp"

namespace aortc {

// It sends pieces that are too small to hold up a frame on PCIe.
class Uploader {
 public:
  // No piece is started while the loop says that a frame is on the bus.
  explicit Uploader(const std::atomic<bool>& frame_on_bus);

  // Every copy returns only when its values are in place.
  void copy(float* device, std::span<const float> values);
  // Copies these columns of a matrix. Its rows land `pitch` floats apart.
  void copy_columns(float* device, size_t pitch, const Array& matrix, std::span<const uint32_t> columns);

  // A caller that makes its values piece by piece writes them here, and then calls send_piece().
  std::span<std::byte> piece() const noexcept { return std::as_writable_bytes(piece_.span()); }
  void send_piece(void* device, size_t bytes);

 private:
  void await_idle_bus() const;

  const std::atomic<bool>& frame_on_bus_;
  Stream stream_;
  PinnedArray<float> piece_;
};

}  // namespace aortc
