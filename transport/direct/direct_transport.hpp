// ZeroMQ links that the loop thread serves itself: see docs/connecting.md.
#pragma once

#include "transport/zmq/common/zmq_options.hpp"

namespace aortc {

// Both bind or start to connect, and throw InputError. A link that connects to a name starts a thread that
// looks it up.
std::unique_ptr<Source> make_direct_source(const ZmqOptions& options);
// What a socket has no room for leaves in later calls of send() and poll_peer().
std::unique_ptr<Sink> make_direct_sink(const ZmqOptions& options, const MessageHeader& shape);

}  // namespace aortc
