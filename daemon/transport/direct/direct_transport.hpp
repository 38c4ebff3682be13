// ZeroMQ links that the loop thread serves itself: see docs/direct.md.
#pragma once

#include "daemon/transport/zmq_transport.hpp"

namespace aortc {

inline std::unique_ptr<Source> make_direct_source(const ZmqLink& link) { link.endpoint.fail("not built"); }
inline std::unique_ptr<Sink> make_direct_sink(const ZmqLink& link, const MessageHeader&) {
  link.endpoint.fail("not built");
}

}  // namespace aortc
