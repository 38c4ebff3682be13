// An engine that only has a frame's buffer, for fuzzing a source through the intake.
#pragma once

#include "pipeline/engine/engine.hpp"

namespace aortc {

// Its buffer is on the heap, so that a write after the offer has ended is caught.
class BufferEngine final : public Engine {
 public:
  explicit BufferEngine(size_t frame_bytes) : pixels_(frame_bytes) {}

  std::string name() const override { return "buffer"; }
  std::string description() const override { return {}; }
  const EngineBuffers& buffers() const noexcept override { return buffers_; }
  void stage(const Parameters& /*parameters*/) override {}
  void adopt() noexcept override {}
  bool finish(int64_t /*deadline_ns*/) noexcept override { return true; }
  std::span<const float> side_product(Side /*side*/, std::span<const float> /*vector*/,
                                      int64_t /*deadline_ns*/) noexcept override {
    return {};
  }

 private:
  std::vector<std::byte> pixels_;
  std::span<std::byte> frame_ = pixels_;
  EngineBuffers buffers_{.frames = {&frame_, 1}};
};

}  // namespace aortc
