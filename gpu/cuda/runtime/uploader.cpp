#include "gpu/cuda/runtime/uploader.hpp"

#include <thread>

#include "base/clock.hpp"

namespace aortc {
namespace {

constexpr size_t kPieceFloats = (size_t{256} << 10) / sizeof(float);  // 5 us on PCIe 5

}  // namespace

Uploader::Uploader(const std::atomic<bool>& frame_on_bus)
    : frame_on_bus_(frame_on_bus), stream_(make_stream()), piece_(kPieceFloats) {}

void Uploader::copy(float* device, std::span<const float> values) {
  for (size_t first = 0; first < values.size(); first += kPieceFloats) {
    const auto piece = values.subspan(first, std::min(kPieceFloats, values.size() - first));
    copy_values(piece, piece_.data());
    send_piece(device + first, piece.size_bytes());
  }
}

void Uploader::copy_columns(float* device, size_t pitch, const Array& matrix,
                            std::span<const uint32_t> columns) {
  const size_t total = matrix.shape[0] * pitch;
  for (size_t first = 0; first < total; first += kPieceFloats) {
    const size_t end = std::min(first + kPieceFloats, total);
    // The gaps between rows are never read, so they take whatever the piece held before.
    for (size_t row = first / pitch; row * pitch < end; ++row) {
      const float* values = matrix.values.data() + row * matrix.shape[1];
      float* piece = piece_.data();
      const size_t to = std::min(end, row * pitch + columns.size());
      for (size_t at = std::max(first, row * pitch); at < to; ++at)
        piece[at - first] = values[columns[at - row * pitch]];
    }
    send_piece(device + first, (end - first) * sizeof(float));
  }
}

void Uploader::send_piece(void* device, size_t bytes) {
  await_idle_bus();
  AORTC_CHECK_CUDA(cudaMemcpyAsync(device, piece_.data(), bytes, cudaMemcpyHostToDevice, stream_.get()),
                   "receive parameters");
  AORTC_CHECK_CUDA(cudaStreamSynchronize(stream_.get()), "receive parameters");
}

void Uploader::await_idle_bus() const {
  // A loop with no idle time must not put the upload off for ever.
  const int64_t give_up_ns = steady_ns() + kMillisecondNs;
  while (frame_on_bus_.load(std::memory_order_relaxed) && steady_ns() < give_up_ns) std::this_thread::yield();
}

}  // namespace aortc
