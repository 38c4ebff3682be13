#include "client/driver/camera.hpp"

#include <spdlog/fmt/fmt.h>

#include <utility>

#include "base/error.hpp"
#include "client/driver/frame_copy.hpp"

namespace aortc::driver {

Camera::Camera(const LinkSetup& setup)
    : shape_(setup.shape),
      row_bytes_(shape_.width * value_bytes(shape_.dtype)),
      output_(setup.socket ? open_socket_output(setup) : open_stream_output(setup)),
      own_buffer_(row_bytes_ * shape_.height) {}

std::byte* Camera::buffer() noexcept {
  std::byte* lent = output_->lend();
  return lent != nullptr ? lent : own_buffer_.data();
}

bool Camera::send_rows(const std::byte* pixels, uint32_t first_row, uint32_t rows, uint64_t frame,
                       int64_t time_ns) {
  if (rows == 0 || uint64_t{first_row} + rows > shape_.height) {
    throw InputError({}, "rows",
                     fmt::format("found {} from row {}, expected at least one, and all within the frame's {}",
                                 rows, first_row, shape_.height));
  }
  MessageHeader header = shape_;
  header.first_row = first_row;
  header.rows = rows;
  header.frame = frame;
  header.time_ns = time_ns;
  std::span values(pixels, rows * row_bytes_);
  if (rows < shape_.height && !output_->takes_slices()) {
    gather(header, values);
    if (gathered_rows_ < shape_.height) return true;
    header.first_row = 0;
    header.rows = shape_.height;
    values = {buffer(), own_buffer_.size()};
  }
  gathered_rows_ = 0;
  return output_->send(header, values);
}

// The daemon cannot see a gap in a gathered frame, so a slice that is out of order gives the frame up.
void Camera::gather(const MessageHeader& slice, std::span<const std::byte> values) {
  const uint32_t next_row = std::exchange(gathered_rows_, 0);
  if (slice.first_row != 0 && (slice.first_row != next_row || slice.frame != gathered_frame_)) {
    throw InputError(
        {}, "first_row",
        fmt::format("found row {} of frame {}, expected row {} of frame {}, or a new frame's row 0",
                    slice.first_row, slice.frame, next_row, gathered_frame_));
  }
  std::byte* place = buffer() + slice.first_row * row_bytes_;
  if (output_->lend() != nullptr) {
    copy_into_stream(values, place, own_buffer_.size());
  } else if (place != values.data()) {
    copy_values(values, place);
  }
  gathered_frame_ = slice.frame;
  gathered_rows_ = slice.first_row + slice.rows;
}

}  // namespace aortc::driver
