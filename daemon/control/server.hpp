// The control socket, a ZeroMQ ROUTER served by the main thread. It replies to each request once its work and
// any ramp are complete, and answers a retry from a cache of replies.
#pragma once

#include <deque>
#include <list>
#include <string>
#include <vector>

#include "daemon/control/operations.hpp"
#include "transport/wiring.hpp"

namespace aortc {

class ControlServer {
 public:
  ControlServer(zmq::context_t& context, const ServerLink& link, int64_t max_part_bytes);

  zmq::socket_t& socket() { return *socket_; }
  bool has_unanswered() const { return !unanswered_.empty(); }

  // Takes new requests and sends the replies that are ready. It never blocks.
  void serve(Operations& operations, const LoopReport& report);
  // Tells whoever still waits that the daemon is stopping.
  void dismiss(const LoopReport& report);

 private:
  using Envelope = std::vector<std::string>;

  // One request and its reply.
  struct Exchange {
    nlohmann::json id;
    std::string client;
    std::optional<size_t> digest;  // of a request that another connection may repeat
    std::vector<Envelope> askers;
    std::future<Outcome> future;
    std::optional<Outcome> outcome;
    SerializedMessage reply;  // in place of the outcome, once answered
    int64_t answered_ns = 0;

    bool is_repeated_by(const Exchange& later) const;
  };

  void take(std::span<const Part> parts, Operations& operations);
  bool join_earlier(const Exchange& exchange);
  void answer(Exchange exchange, const LoopReport& report);
  void forget_old();

  Socket socket_;
  std::list<Exchange> unanswered_;
  std::deque<Exchange> answered_;
  size_t answered_bytes_ = 0;
};

}  // namespace aortc
