// The simulated mirror driver's end of a daemon's ZeroMQ socket.
#pragma once

#include "pipeline/parameters/parameters.hpp"
#include "transport/link/link.hpp"

namespace aortc::sim {

// Throws InputError for a link that is not ZeroMQ.
PeerSocket peer_socket_of(const Settings& settings, const std::string& section);

// Receives commands from the sink that `section` configures. Where the link allows it, the port also sends
// the reports that docs/messages.md asks of a driver.
class DriverPort {
 public:
  // `start` is the shape before the first command. Without one, the port sends no reports. Without `step` it
  // does not limit its slew. Throws InputError for an endpoint that is in use.
  DriverPort(zmq::context_t& context, const Settings& settings, const std::string& section, WireFormat wire,
             std::span<const float> start, std::vector<float> step = {});

  // Moves `values` to the next command, and is true once they are there. A command that is over a step away
  // takes a millisecond for each step. Throws InputError for one that does not fit.
  bool receive(std::span<float> values);
  // Whether a command has come from the daemon that is connected now.
  bool greeted() const { return greeted_; }
  // The header of the last command, if it had one.
  const std::optional<MessageHeader>& header() const { return header_; }
  int wake_fd() const { return socket_.wake_fd(); }

 private:
  void follow_connection();
  void take(const zmq::message_t& command);
  bool move_towards_target(std::span<float> values);
  void report(bool with_shape);

  const PeerSocket peer_;
  const WireFormat wire_;
  const std::vector<float> step_;
  const bool reports_;
  Socket socket_;
  ConnectionWatch watch_;
  bool connected_ = false;
  bool greeted_ = false;
  std::vector<std::byte> shape_;  // as on the wire
  std::vector<float> target_;     // empty once it is reached
  int64_t next_step_ns_ = 0;      // on the steady clock
  std::optional<MessageHeader> header_;
  int64_t applied_ns_ = 0;    // UTC
  int64_t shape_due_ns_ = 0;  // on the steady clock
};

}  // namespace aortc::sim
