// The far ends of a daemon's sockets. Constructors throw InputError for an endpoint that is in use.
#pragma once

#include "daemon/wiring.hpp"
#include "pipeline/parameters.hpp"

namespace aortc::sim {

// Faces the source in `section`.
class CameraPort {
 public:
  CameraPort(zmq::context_t& context, const Settings& settings, const std::string& section,
             const FrameFormat& frame);

  void poll();
  bool frames_wanted() const { return frames_wanted_; }
  void send(std::span<const std::byte> pixels, int64_t time_ns);
  // The counter of the last frame. Unknown without a header, as the daemon then gives numbers of its own.
  std::optional<uint64_t> counter() const;

 private:
  const ZmqLink link_;
  Socket socket_;
  MessageHeader header_;
  bool frames_wanted_ = false;
};

// Faces the sink in `section`.
class DriverPort {
 public:
  DriverPort(zmq::context_t& context, const Settings& settings, const std::string& section, WireFormat wire);

  // Decodes the next message into `values`, or returns false if none waits. Throws InputError for one that
  // does not fit.
  bool receive(std::span<float> values);
  // Of the last message, if it had one.
  const std::optional<MessageHeader>& header() const { return header_; }
  int wake_fd() const { return source_->wake_fd(); }

 private:
  ZmqLink link_;
  WireFormat wire_;
  std::unique_ptr<Source> source_;
  std::optional<MessageHeader> header_;
};

}  // namespace aortc::sim
