// The simulated camera's end of a sensor's source: a ZeroMQ socket, or a GigE Vision camera.
#pragma once

#include "pipeline/parameters/parameters.hpp"
#include "transport/link/link.hpp"

namespace aortc::sim {

class CameraPort {
 public:
  virtual ~CameraPort() = default;

  virtual void poll() = 0;
  virtual bool frames_wanted() const = 0;
  virtual void send(std::span<const std::byte> pixels, int64_t time_ns) = 0;
  // Whether the daemon may have given the last frame this number.
  virtual bool may_be_last(uint64_t frame) const = 0;
};

// `section` is the source. Throws InputError if that is in use, or is not one that can be played.
std::unique_ptr<CameraPort> open_camera_port(zmq::context_t& context, const Settings& settings,
                                             const std::string& section, const FrameFormat& frame,
                                             double lost_packet_share);

}  // namespace aortc::sim
