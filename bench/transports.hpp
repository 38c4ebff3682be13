// The transports over which `aortc bench` can carry frames and commands.
#pragma once

#include <string_view>

namespace aortc::bench {

struct Transport {
  std::string_view name;
  enum class Kind { memory, zmq, shm } kind;
  bool direct_loop = false;
  bool direct_peers = false;
};

inline constexpr Transport kTransports[] = {{"memory", Transport::Kind::memory},
                                            {"zmq", Transport::Kind::zmq},
                                            {"mixed", Transport::Kind::zmq, true},
                                            {"direct", Transport::Kind::zmq, true, true},
                                            {"shm", Transport::Kind::shm}};

}  // namespace aortc::bench
