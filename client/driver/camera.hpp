// What is behind an aortc_camera: it checks slices, and gathers them for a link that takes only whole frames.
#pragma once

#include "client/driver/driver_links.hpp"

namespace aortc::driver {

// The methods are those of aortc.h, and throw InputError.
class Camera {
 public:
  explicit Camera(const LinkSetup& setup);

  const MessageHeader& shape() const noexcept { return shape_; }
  bool wait(int64_t deadline_ns) { return output_->wait(deadline_ns); }
  std::byte* buffer() noexcept;
  bool send_rows(const std::byte* pixels, uint32_t first_row, uint32_t rows, uint64_t frame, int64_t time_ns);

 private:
  void gather(const MessageHeader& slice, std::span<const std::byte> values);

  const MessageHeader shape_;
  const size_t row_bytes_;
  const std::unique_ptr<FrameOutput> output_;
  std::vector<std::byte> own_buffer_;
  uint64_t gathered_frame_ = 0;
  uint32_t gathered_rows_ = 0;
};

}  // namespace aortc::driver
