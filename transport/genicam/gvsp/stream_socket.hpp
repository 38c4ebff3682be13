// The UDP socket on which one camera's packets arrive.
#pragma once

#include <netinet/in.h>

#include <optional>

#include "base/descriptor.hpp"
#include "transport/genicam/gvsp/frame_assembler.hpp"

namespace aortc::gvsp {

inline bool is_loopback(in_addr address) {
  return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

// The way from this host to a camera.
struct Route {
  // Returns nothing if there is none. It sends nothing.
  static std::optional<Route> to(in_addr camera);

  in_addr local_address;
  size_t mtu_bytes;
};

// What a socket should hold for the loop, which reads nothing while it computes.
size_t wanted_buffer_bytes(size_t frame_bytes);

class StreamSocket {
 public:
  struct Packet {
    size_t bytes;  // 0 if it came from anybody but the camera
    int64_t arrived_utc_ns;
    uint32_t drops;  // by the socket before this packet, for want of room or because they were a stranger's
  };

  // Unless the camera is on loopback it has its port on every interface, since the camera's may appear later.
  // Throws std::system_error.
  StreamSocket(in_addr camera, size_t frame_bytes);

  int descriptor() const noexcept { return socket_.get(); }
  uint16_t port() const noexcept { return port_; }
  // As the system granted it.
  size_t buffer_bytes() const noexcept;
  // Returns nothing if no packet waits.
  std::optional<Packet> read(const FrameAssembler::Room& room) noexcept;

 private:
  const in_addr camera_;
  Descriptor socket_;
  uint16_t port_ = 0;
};

}  // namespace aortc::gvsp
