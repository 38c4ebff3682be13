// The Link over ZeroMQ, which opens its sockets with libzmq or, where `direct` is set, with transport/direct.
#pragma once

#include "transport/link/link.hpp"

namespace aortc {

// Throws InputError, also for a socket that would be open to the network by accident.
LinkPtr read_zmq_link(const LinkSection& section);

}  // namespace aortc
