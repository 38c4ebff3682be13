// ZAP (ZeroMQ's RFC 27), by which libzmq asks whether a peer may finish its handshake.
#pragma once

#include <array>
#include <atomic>
#include <optional>
#include <thread>
#include <vector>

#include "transport/socket/curve.hpp"

namespace aortc {

// Binds the one socket on which all of a context's requests arrive.
zmq::socket_t open_zap_socket(zmq::context_t& context);

// One peer's request. Its handshake waits for the answer.
class ZapRequest {
 public:
  // Never waits.
  static std::optional<ZapRequest> receive(zmq::socket_t& zap_socket) noexcept;

  // Whether it is for this socket, from an address and with a key that the socket admits.
  bool satisfies(const ServerLink& server) const noexcept;
  // A libzmq peer that is refused here never redials.
  void answer(zmq::socket_t& zap_socket, bool admitted) const noexcept;

 private:
  enum Part : size_t { kRoute, kRequestId = 3, kDomain, kAddress, kMechanism = 7, kClientKey, kParts };

  std::string_view text(Part part) const noexcept { return parts_[part].to_string_view(); }

  std::array<zmq::message_t, kParts> parts_;  // only CURVE has the last
};

// Answers the ZAP requests for the servers of one context, on a thread of its own. Without it, libzmq would
// admit everybody.
class ZapHandler {
 public:
  ZapHandler(zmq::context_t& context, std::vector<ServerLink> servers);
  ~ZapHandler();
  ZapHandler(const ZapHandler&) = delete;
  ZapHandler& operator=(const ZapHandler&) = delete;

 private:
  void serve();

  std::vector<ServerLink> servers_;
  zmq::socket_t socket_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace aortc
