// The transports over which `aortc bench` can carry frames and commands. Each is a row of configuration keys.
#pragma once

#include <array>
#include <string_view>

namespace aortc::bench {

struct Transport {
  struct Flag {
    std::string_view key;  // it is set at the loop's end of each link that has such a key
    bool value = false;
  };

  std::string_view name;
  std::string_view address_key;  // empty where the frames are already in memory
  std::string_view address;      // {folder} and {name} stand for the link's own
  std::array<Flag, 2> flags{};
  bool stock_peers = false;    // whether the cameras and the mirror use libzmq, and not libaortc
  bool sends_packets = false;  // whether the frames bypass the keys above, as a GigE Vision camera's packets

  bool has_peers() const { return !address_key.empty(); }
};

inline constexpr Transport kTransports[] = {
    {"memory"},
    {"zmq", "zmq", "ipc://{folder}/{name}", {{{"direct", false}}}, true},
    {"mixed", "zmq", "ipc://{folder}/{name}", {{{"direct", true}}}, true},
    {"direct", "zmq", "ipc://{folder}/{name}", {{{"direct", true}}}},
    // Every frame must get its command, so the loop does not wait for a mirror that is late.
    {"shm", "shm", "{name}", {{{"wait_for_driver", false}}}},
    {.name = "gige",
     .address_key = "zmq",
     .address = "ipc://{folder}/{name}",
     .flags = {{{"direct", true}}},
     .sends_packets = true}};

}  // namespace aortc::bench
