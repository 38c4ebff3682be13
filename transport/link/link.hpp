// Link, the interface to a sensor's `source`, a mirror's `sink` or an offload's `to` over any transport. A
// link is an immutable description that opens nothing until it is asked to, so any thread may use it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "base/gpu_window.hpp"
#include "transport/common/source_and_sink.hpp"
#include "transport/socket/curve.hpp"

namespace aortc {

// The socket with which a ZeroMQ program takes the other end of a link.
struct PeerSocket {
  Endpoint endpoint;
  bool subscribed;  // PUB and SUB, as opposed to PUSH and PULL
  bool header;
};

// What a source needs of the host's network, if its frames come as datagrams that nothing sends twice.
struct DatagramNeeds {
  size_t buffer_bytes;              // for the socket
  std::optional<size_t> mtu_bytes;  // of the route to the camera, if there is one
  size_t frame_bytes;
};

class Link {
 public:
  virtual ~Link() = default;

  // The configuration key that holds the address, such as "mirrors.dm.sink.zmq".
  virtual std::string key() const = 0;
  // Two links have the same address only if they lead to the same place.
  virtual std::string address() const = 0;
  // The address in one spelling, however it was written. A sink's lock and journal are named after it.
  virtual std::string canonical_address() const { return address(); }
  // The link's line in the output of `aortc check`.
  virtual std::string describe() const = 0;
  // What kind of link this is, to follow "found" in a message: "a shared-memory stream".
  virtual std::string noun() const = 0;

  // Whether several loops can read this source, and each get every frame.
  virtual bool shareable() const = 0;
  // Whether each frame states its shape and type. Otherwise the configuration must give the type.
  virtual bool frames_state_format() const { return true; }
  // Whether the link holds only the newest whole array, in memory that both ends map. Such a link carries no
  // slices, and of a header only a counter and a time.
  virtual bool holds_newest_only() const { return false; }
  // Whether the driver behind this sink can send reports.
  virtual bool carries_reports() const { return false; }
  // The socket that open_source() binds in its context, whose peers that context's ZapHandler must check.
  virtual std::optional<ServerLink> source_server() const { return std::nullopt; }
  // Empty if a ZeroMQ program cannot take the other end. Throws InputError if the address rules it out.
  virtual std::optional<PeerSocket> peer_socket() const { return std::nullopt; }
  virtual std::optional<DatagramNeeds> datagram_needs() const { return std::nullopt; }

  // `spin` says that the loop never sleeps, and so needs no waking. A source that can lend its frames to the
  // GPU does so through `open_window`, unless that is empty. Throws InputError.
  virtual std::unique_ptr<Source> open_source(zmq::context_t& context, bool spin,
                                              const OpenWindow& open_window) const = 0;
  // No message holds more than the whole array that `shape` describes. Throws InputError.
  virtual std::unique_ptr<Sink> open_sink(const MessageHeader& shape) const = 0;
};

using LinkPtr = std::shared_ptr<const Link>;

// The part of a configuration that a transport reads its link from.
struct LinkSection {
  const Settings& settings;
  std::string key;                 // such as "sensors.wfs.source"
  std::filesystem::path folder{};  // if not empty, it replaces the folder in which the transport finds a name
};

// Resolves the symbolic links in the folder of a file that may not exist yet.
std::string canonical_file(const std::filesystem::path& file);

}  // namespace aortc
