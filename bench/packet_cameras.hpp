// The cameras of the `gige` transport. Each sends its slices as GVSP packets on loopback, to the source that
// a real camera has. There is no control channel, since that is no part of a frame's way.
#pragma once

#include "bench/peer_ports.hpp"
#include "bench/shared_array.hpp"

namespace aortc::bench {

// The fewest equal slices that each fit a jumbo packet.
uint32_t usual_packets(const Shape& shape);
// Throws InputError unless a frame can be sent in so many.
void check_packets(const Shape& shape, uint32_t packets);

// It must be made before the peers' process is forked.
class PacketCameras {
 public:
  PacketCameras(const Shape& shape, uint32_t packets)
      : shape_(shape), packets_(packets), ports_(shape.sensors) {}

  // For the loop's process.
  std::unique_ptr<Source> open_source(size_t sensor);
  // For the peers' process. `mirror` has no cameras of its own.
  std::unique_ptr<PeerPorts> open_ports(std::unique_ptr<PeerPorts> mirror) const;

 private:
  const Shape& shape_;
  const uint32_t packets_;
  SharedArray<std::atomic<uint16_t>> ports_;  // 0 until the loop listens
};

}  // namespace aortc::bench
