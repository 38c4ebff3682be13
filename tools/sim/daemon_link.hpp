#pragma once

#include <optional>

#include "daemon/wiring.hpp"
#include "pipeline/parameters.hpp"

namespace aortc::sim {

// The camera's and the mirror's ends of a daemon's sockets.
class DaemonLink {
 public:
  // Throws InputError for an endpoint that is in use.
  DaemonLink(const Settings& settings, const Parameters& parameters);

  // Takes in what the daemon has sent. Throws InputError for a command that does not fit the mirror.
  void poll();
  // Sleeps until a command may have come, or until that time on the steady clock.
  void sleep_until(int64_t time_ns) const;
  void send_frame(std::span<const std::byte> pixels);

  bool daemon_present() const { return frames_wanted_ && (!mirror_ || mirror_attached_); }
  bool awaits_command() const { return awaits_command_; }
  std::span<const float> command() const { return command_; }
  // Unknown without a mirror, or where commands have no header.
  std::optional<LoopState> state() const { return state_; }

 private:
  void take(const Delivery& delivery);

  zmq::context_t context_;
  const ZmqLink camera_link_;
  Socket camera_;
  MessageHeader frame_header_;
  bool frames_wanted_ = false;

  std::optional<ZmqLink> mirror_link_;
  std::unique_ptr<Source> mirror_;
  std::vector<float> command_;
  std::optional<LoopState> state_;
  bool mirror_attached_ = false;
  bool awaits_command_ = false;
};

}  // namespace aortc::sim
