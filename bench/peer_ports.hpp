// The simulated cameras' and mirror's ends of the links: on stock libzmq sockets, or on libaortc as a user's
// drivers would be.
#pragma once

#include <memory>
#include <optional>

#include "bench/rig_links.hpp"
#include "bench/workload.hpp"

namespace aortc::bench {

struct Arrival {
  MessageHeader header;  // of a stream's command, only `sequence` is set, to the stream's counter
  int64_t arrived_ns = 0;
};

class PeerPorts {
 public:
  virtual ~PeerPorts() = default;

  // Serves the cameras' connections, and returns whether the loop listens to all of them.
  virtual bool poll_cameras() = 0;
  // False if there is no room for it now.
  virtual bool send(size_t sensor, const MessageHeader& header, std::span<const std::byte> values) = 0;
  // Copies the next command into `values`. If there is none, it may wait for up to `wait_ns`.
  virtual std::optional<Arrival> receive(std::span<float> values, int64_t wait_ns) = 0;
};

std::unique_ptr<PeerPorts> open_stock_ports(const RigLinks& links, const Shape& shape);
std::unique_ptr<PeerPorts> open_library_ports(const RigLinks& links, const Shape& shape, bool spin);

}  // namespace aortc::bench
