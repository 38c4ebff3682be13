// A GigE Vision camera in this process, which sends the frames that it is given.
#pragma once

#include <memory>
#include <span>
#include <string>

namespace aortc::genicam {

class FakeCamera {
 public:
  virtual ~FakeCamera() = default;

  // Whether a program controls it, and has started the acquisition.
  virtual bool is_acquiring() = 0;
  // It replaces a frame that has not left yet. One of another size than the camera is set to is dropped.
  virtual void send(std::span<const std::byte> pixels, uint16_t block_id, int64_t time_ns) = 0;
};

// It also listens on the broadcast address. Throws DeviceError if its port is taken.
std::unique_ptr<FakeCamera> make_fake_camera(const std::string& address, double lost_packet_share);

}  // namespace aortc::genicam
