// The source and the sink that use libzmq, whose I/O thread moves the bytes for the loop thread.
#pragma once

#include "transport/zmq/common/zmq_options.hpp"

namespace aortc {

// The context needs a ZapHandler if the options have CURVE keys or a list of addresses.
std::unique_ptr<Source> make_zmq_source(zmq::context_t& context, const ZmqOptions& options);
std::unique_ptr<Sink> make_zmq_sink(const ZmqOptions& options, const MessageHeader& shape);

}  // namespace aortc
