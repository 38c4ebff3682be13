// Ends the sending half of a connection, and later tells whether the peer read it to the end. The proof comes
// from that connection itself, so no successor of the peer can give it.
#pragma once

#include <cstdint>
#include <optional>

#include "base/descriptor.hpp"

namespace aortc {

class HalfClose {
 public:
  // socket_drained() must just have been true.
  HalfClose(int socket, bool tcp) noexcept;

  // Call it once the connection has ended.
  bool peer_read_everything() const noexcept;

 private:
  Descriptor socket_;  // a copy, which outlives the link's own
  bool tcp_;
  std::optional<uint64_t> received_bytes_;
};

}  // namespace aortc
