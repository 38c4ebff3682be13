// The transports over which `aortc bench` can carry frames and commands. Each is a row of configuration keys.
#pragma once

#include <array>
#include <string_view>

namespace aortc::bench {

struct Transport {
  struct Flag {
    std::string_view key;  // it is set at each end of a link that has such a key
    bool at_loop = false, at_peers = false;
  };

  std::string_view name;
  std::string_view address_key;  // empty where the frames are already in memory
  std::string_view address;      // {folder} and {name} stand for the link's own
  std::array<Flag, 2> flags{};

  bool has_peers() const { return !address_key.empty(); }
};

inline constexpr Transport kTransports[] = {
    {"memory"},
    {"zmq", "zmq", "ipc://{folder}/{name}", {{{"direct", false, false}}}},
    {"mixed", "zmq", "ipc://{folder}/{name}", {{{"direct", true, false}}}},
    {"direct", "zmq", "ipc://{folder}/{name}", {{{"direct", true, true}}}},
    {"shm", "shm", "{name}", {{{"create", true, true}, {"wait_for_driver", false, false}}}}};

}  // namespace aortc::bench
