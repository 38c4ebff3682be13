// The `source` of a sensor, the `sink` of a mirror or the `to` of an offload, over any transport.
#pragma once

#include <variant>

#include "transport/shm/shm_transport.hpp"
#include "transport/socket/zmq_transport.hpp"

namespace aortc {

using Link = std::variant<ZmqLink, ShmLink>;

// Throws InputError, and opens nothing.
Link read_link(const Settings& settings, const std::string& section);

// The same for two links only if they lead to the same place.
std::string address_of(const Link& link);
// The key that names the place.
const std::string& key_of(const Link& link);

// `spin` says that the loop never sleeps, and so needs no waking. `open_window` is for a stream.
std::unique_ptr<Source> make_source(zmq::context_t& context, const Link& link, bool spin,
                                    OpenWindow open_window = {});
// No message holds more than the whole array that `shape` describes.
std::unique_ptr<Sink> make_sink(const Link& link, const MessageHeader& shape);

}  // namespace aortc
